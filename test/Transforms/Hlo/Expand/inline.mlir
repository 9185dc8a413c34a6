// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics --hlo-inline | FileCheck %s

// Calls go, also in regions; the outer fusion stays and the inner one does not.
// CHECK-LABEL: func @main
// CHECK:       hlo.fusion "outer"
// CHECK-NOT:   hlo.fusion
// CHECK:       hlo.negate
// CHECK-NOT:   func.func private @negate
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = hlo.fusion "outer"(%x) {
  ^bb0(%a: tensor<4xf32>):
    %0 = func.call @negate(%a) : (tensor<4xf32>) -> tensor<4xf32>
    hlo.return %0 : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func private @negate(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = hlo.fusion "inner"(%x) {
  ^bb0(%a: tensor<4xf32>):
    %0 = hlo.negate %a : tensor<4xf32>
    hlo.return %0 : tensor<4xf32>
  } : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

// A function of another dialect keeps its calls and its callees.
// CHECK-LABEL: func @foreign
// CHECK:       call @negate
// CHECK:       func.func private @negate
func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = arith.addf %x, %x : tensor<4xf32>
  %1 = call @negate(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
func.func private @negate(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = hlo.negate %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{cannot compile a recursive call}}
  %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = call @again(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @again(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{cannot compile a recursive call}}
  %0 = call @again(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
