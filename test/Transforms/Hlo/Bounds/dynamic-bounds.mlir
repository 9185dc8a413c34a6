// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics --hlo-dynamic-bounds --hlo-dynamic-bounds | FileCheck %s

!rows = tensor<?x4xf32, #hlo.encoding<bounds = [8, ?]>>
!sums = tensor<?xf32, #hlo.encoding<bounds = [8]>>

// A reduction along the bounded dimension masks with the neutral element, not the initial value.
// CHECK-LABEL: @down
// CHECK-SAME: tensor<34xi32> {hlogpu.logical = tensor<?x4xf32
// CHECK-SAME: tensor<i1> {hlogpu.assertion = "an op has a size outside [0, 8] in dimension 0"
// CHECK: hlo.constant dense<-0.000000e+00>
// CHECK: %[[MASKED:.*]] = hlo.select
// CHECK-NEXT: hlo.reduce(%[[MASKED]] init: %arg1)
func.func @down(%x: !rows, %init: tensor<f32>) -> tensor<4xf32> {
  %0 = hlo.reduce(%x init: %init) applies hlo.add across dimensions = [0] : (!rows, tensor<f32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// One across it needs only advice, and a bounded major dimension moves no data at the boundary.
// CHECK-LABEL: @across
// CHECK-NOT: hlo.{{select|gather}}
// CHECK: %[[LIVE:.*]] = hlo.set_dimension_size {{.*}} {hlogpu.advisory} : (tensor<8x4xf32>, tensor<i32>) -> tensor<8x4xf32>
// CHECK-NEXT: hlo.reduce(%[[LIVE]]
// CHECK-NOT: hlo.{{select|gather}}
// CHECK: hlo.concatenate {{.*}} (tensor<8xi32>, tensor<1xi32>) -> tensor<9xi32>
func.func @across(%x: !rows, %init: tensor<f32>) -> !sums {
  %0 = hlo.reduce(%x init: %init) applies hlo.add across dimensions = [1] : (!rows, tensor<f32>) -> !sums
  return %0 : !sums
}

// CHECK-LABEL: @static
// CHECK-NEXT: hlo.negate %arg0
// CHECK-NEXT: return
func.func @static(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = hlo.negate %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

!square = tensor<?x?xf32, #hlo.encoding<bounds = [4, 4]>>
func.func @factor(%x: !square) -> !square {
  // expected-error @+1 {{cannot compile 'hlo.cholesky' with a run-time size in dimension 0 of operand 0}}
  %0 = hlo.cholesky %x : !square
  return %0 : !square
}

// -----

!square = tensor<?x?xf32, #hlo.encoding<bounds = [4, 4]>>
!flat = tensor<?xf32, #hlo.encoding<bounds = [16]>>
func.func @ambiguous(%x: !flat) -> !square {
  // expected-error @+1 {{takes the run-time size of dimension 0; a dynamic reshape states the sizes}}
  %0 = hlo.reshape %x : (!flat) -> !square
  return %0 : !square
}

// -----

!flat = tensor<?xf32, #hlo.encoding<bounds = [16]>>
func.func @no_sizes(%x: tensor<16xf32>) -> !flat {
  // expected-error @+1 {{one tensor<i32> for each dimension}}
  %0 = hlo.custom_call @SliceToDynamic(%x) : (tensor<16xf32>) -> !flat
  return %0 : !flat
}
