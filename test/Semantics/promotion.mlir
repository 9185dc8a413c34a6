// StableHLO lets a combiner be wider than its operands. In s8, all of these sums would wrap.
// RUN: each-device hlogpu-run %s --disable-passes=hlo-constant-folding
// RUN: hlogpu-run %s --device=reference

func.func @main() {
  %x = stablehlo.constant dense<100> : tensor<4xi8>
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %sum = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<4xi8>, tensor<i8>) -> tensor<i32>
   reducer(%a: tensor<i32>, %b: tensor<i32>) {
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }
  %total = stablehlo.constant dense<400> : tensor<i32>
  stablehlo.custom_call @check.expect_eq(%sum, %total) {has_side_effect = true} : (tensor<i32>, tensor<i32>) -> ()

  %pairs = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 2>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) : (tensor<4xi8>, tensor<i8>) -> tensor<3xi32>
  %doubled = stablehlo.constant dense<200> : tensor<3xi32>
  stablehlo.custom_call @check.expect_eq(%pairs, %doubled) {has_side_effect = true} : (tensor<3xi32>, tensor<3xi32>) -> ()

  %places = stablehlo.constant dense<[1, 1, 1, 3]> : tensor<4xi32>
  %added = "stablehlo.scatter"(%x, %places, %x) <{scatter_dimension_numbers = #stablehlo.scatter<
      inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %c = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %c : tensor<i32>
  }) : (tensor<4xi8>, tensor<4xi32>, tensor<4xi8>) -> tensor<4xi32>
  %counts = stablehlo.constant dense<[100, 400, 100, 200]> : tensor<4xi32>
  stablehlo.custom_call @check.expect_eq(%added, %counts) {has_side_effect = true} : (tensor<4xi32>, tensor<4xi32>) -> ()
  return
}
