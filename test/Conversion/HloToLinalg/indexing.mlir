// RUN: hlogpu-opt %s --convert-hlo-to-linalg | FileCheck %s

// The row is clamped, and the column stays a plain loop index, which wide reads need.
// CHECK-LABEL: func @rows
// CHECK:       arith.constant 99 : i32
// CHECK:       %[[ROW:.*]] = arith.index_cast
// CHECK:       %[[COLUMN:.*]] = linalg.index 1
// CHECK:       tensor.extract %arg0[%{{.*}}, %[[COLUMN]]]
func.func @rows(%table: tensor<100x8xf32>, %ids: tensor<5xi32>) -> tensor<5x8xf32> {
  %0 = "hlo.gather"(%table, %ids) <{
    dimension_numbers = #hlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
                                    start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 8>}> : (tensor<100x8xf32>, tensor<5xi32>) -> tensor<5x8xf32>
  return %0 : tensor<5x8xf32>
}

// CHECK-LABEL: func @update
// CHECK:       kernel.scatter unique %arg1 at {{.*}} into(%arg0)
func.func @update(%x: tensor<8xf32>, %part: tensor<2xf32>, %i: tensor<i32>) -> tensor<8xf32> {
  %0 = hlo.dynamic_update_slice %x, %part, %i
      : (tensor<8xf32>, tensor<2xf32>, tensor<i32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}

// CHECK-LABEL: func @histogram
// CHECK:       kernel.scatter %arg2 at
func.func @histogram(%bins: tensor<4xi32>, %ids: tensor<9xi32>, %ones: tensor<9xi32>) -> tensor<4xi32> {
  %0 = "hlo.scatter"(%bins, %ids, %ones) <{scatter_dimension_numbers = #hlo.scatter<
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = hlo.add %a, %b : tensor<i32>
    hlo.return %sum : tensor<i32>
  }) : (tensor<4xi32>, tensor<9xi32>, tensor<9xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}
