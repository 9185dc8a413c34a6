// RUN: hlogpu-opt %s --hlo-simplify | FileCheck %s

// The form in which JAX divides a row's sum by its length and subtracts the mean.
// CHECK-LABEL: func @keepdims
// CHECK:       %[[MEAN:.*]] = hlo.divide %arg0, %{{.*}} : tensor<4xf32>
// CHECK-NEXT:  %[[ALL:.*]] = hlo.broadcast_in_dim %[[MEAN]], dims = [0]
// CHECK-NEXT:  return %[[ALL]]
func.func @keepdims(%sum: tensor<4xf32>) -> tensor<4x7xf32> {
  %n = hlo.constant dense<7.0> : tensor<4x1xf32>
  %0 = hlo.reshape %sum : (tensor<4xf32>) -> tensor<4x1xf32>
  %1 = hlo.divide %0, %n : tensor<4x1xf32>
  %2 = hlo.broadcast_in_dim %1, dims = [0, 1] : (tensor<4x1xf32>) -> tensor<4x1xf32>
  %3 = hlo.reshape %2 : (tensor<4x1xf32>) -> tensor<4xf32>
  %4 = hlo.broadcast_in_dim %3, dims = [0] : (tensor<4xf32>) -> tensor<4x7xf32>
  return %4 : tensor<4x7xf32>
}

// CHECK-LABEL: func @sink
// CHECK-NEXT:  hlo.exponential %arg0 : tensor<4xf32>
// CHECK:       hlo.add {{.*}} : tensor<4x7xf32>
func.func @sink(%row: tensor<4xf32>, %column: tensor<7xf32>) -> tensor<4x7xf32> {
  %0 = hlo.broadcast_in_dim %row, dims = [0] : (tensor<4xf32>) -> tensor<4x7xf32>
  %1 = hlo.exponential %0 : tensor<4x7xf32>
  %2 = hlo.broadcast_in_dim %column, dims = [1] : (tensor<7xf32>) -> tensor<4x7xf32>
  %3 = hlo.add %1, %2 : tensor<4x7xf32>
  return %3 : tensor<4x7xf32>
}

// CHECK-LABEL: func @neutral
// CHECK-NEXT:  return %arg0
func.func @neutral(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = hlo.constant dense<1.0> : tensor<4xf32>
  %low = hlo.constant dense<0xFF800000> : tensor<4xf32>
  %zero = hlo.constant dense<-0.0> : tensor<4xf32>
  %yes = hlo.constant dense<true> : tensor<i1>
  %0 = hlo.multiply %one, %x : tensor<4xf32>
  %1 = hlo.maximum %low, %0 : tensor<4xf32>
  %2 = hlo.add %1, %zero : tensor<4xf32>
  %3 = hlo.select %yes, %2, %one : tensor<i1>, tensor<4xf32>
  %4 = hlo.convert %3 : (tensor<4xf32>) -> tensor<4xf64>
  %5 = hlo.convert %4 : (tensor<4xf64>) -> tensor<4xf32>
  return %5 : tensor<4xf32>
}

// -0 + 0 is 0, a third is not exact, and narrowing rounds.
// CHECK-LABEL: func @not_exact
// CHECK:       hlo.add
// CHECK-NEXT:  hlo.divide
// CHECK-NEXT:  hlo.convert
// CHECK-NEXT:  hlo.convert
func.func @not_exact(%x: tensor<f32>) -> tensor<f32> {
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %three = hlo.constant dense<3.0> : tensor<f32>
  %0 = hlo.add %x, %zero : tensor<f32>
  %1 = hlo.divide %0, %three : tensor<f32>
  %2 = hlo.convert %1 : (tensor<f32>) -> tensor<bf16>
  %3 = hlo.convert %2 : (tensor<bf16>) -> tensor<f32>
  return %3 : tensor<f32>
}

// CHECK-LABEL: func @cheaper
// CHECK-NEXT:  %[[EIGHTH:.*]] = hlo.constant dense<1.25{{0*}}e-01>
// CHECK-NEXT:  %[[X:.*]] = hlo.multiply %arg0, %[[EIGHTH]]
// CHECK-NEXT:  hlo.multiply %[[X]], %[[X]]
func.func @cheaper(%x: tensor<f32>) -> tensor<f32> {
  %eight = hlo.constant dense<8.0> : tensor<f32>
  %two = hlo.constant dense<2.0> : tensor<f32>
  %0 = hlo.divide %x, %eight : tensor<f32>
  %1 = hlo.power %0, %two : tensor<f32>
  return %1 : tensor<f32>
}

// CHECK-LABEL: func @pieces
// CHECK-DAG:   %[[NONE:.*]] = hlo.constant dense<> : tensor<0xf32>
// CHECK-DAG:   %[[ACROSS:.*]] = hlo.slice %{{.*}} [3:5]
// CHECK:       return %arg1, %[[ACROSS]], %[[NONE]]
func.func @pieces(%x: tensor<4xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<2xf32>, tensor<0xf32>) {
  %all = hlo.concatenate %x, %y, dim = 0 : (tensor<4xf32>, tensor<3xf32>) -> tensor<7xf32>
  %far = hlo.constant dense<100> : tensor<i32>
  %0 = hlo.dynamic_slice %all, %far, sizes = [3] : (tensor<7xf32>, tensor<i32>) -> tensor<3xf32>
  %1 = hlo.slice %all [3:5] : (tensor<7xf32>) -> tensor<2xf32>
  %2 = hlo.slice %all [7:7] : (tensor<7xf32>) -> tensor<0xf32>
  return %0, %1, %2 : tensor<3xf32>, tensor<2xf32>, tensor<0xf32>
}

// CHECK-LABEL: func @unit_reduction
// CHECK-NEXT:  hlo.reshape %arg0
// CHECK-NEXT:  return
func.func @unit_reduction(%x: tensor<4x1xi32>) -> tensor<4xi32> {
  %zero = hlo.constant dense<0> : tensor<i32>
  %0 = hlo.reduce(%x init: %zero) applies hlo.add across dimensions = [1]
      : (tensor<4x1xi32>, tensor<i32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// CHECK-LABEL: func @invariant
// CHECK:       hlo.while(%[[I:[a-z0-9]*]] = %arg0) :
// CHECK:       hlo.compare LT, %[[I]], %arg1
func.func @invariant(%start: tensor<i32>, %end: tensor<i32>) -> tensor<i32> {
  %0:2 = hlo.while(%i = %start, %n = %end) : tensor<i32>, tensor<i32> cond {
    %more = hlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %next = hlo.add %i, %i : tensor<i32>
    hlo.return %next, %n : tensor<i32>, tensor<i32>
  }
  return %0#0 : tensor<i32>
}

// `>=` would hold for every maximum.
// CHECK-LABEL: func @relu_mask
// CHECK:       %[[RELU:.*]] = hlo.maximum %arg0
// CHECK-NEXT:  hlo.compare GT, %[[RELU]]
// CHECK-NEXT:  hlo.compare GE, %arg0
func.func @relu_mask(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xi1>, tensor<4xi1>) {
  %zero = hlo.constant dense<0.0> : tensor<4xf32>
  %relu = hlo.maximum %x, %zero : tensor<4xf32>
  %above = hlo.compare GT, %x, %zero : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  %from = hlo.compare GE, %x, %zero : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xi1>
  return %relu, %above, %from : tensor<4xf32>, tensor<4xi1>, tensor<4xi1>
}

// CHECK-LABEL: func @rejoined
// CHECK:       %[[SWAPPED:.*]] = hlo.concatenate
// CHECK-NEXT:  return %arg0, %[[SWAPPED]]
func.func @rejoined(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = hlo.slice %x [0:2] : (tensor<4xf32>) -> tensor<2xf32>
  %b = hlo.slice %x [2:4] : (tensor<4xf32>) -> tensor<2xf32>
  %same = hlo.concatenate %a, %b, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  %swapped = hlo.concatenate %b, %a, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return %same, %swapped : tensor<4xf32>, tensor<4xf32>
}
