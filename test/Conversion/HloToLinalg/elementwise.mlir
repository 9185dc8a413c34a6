// RUN: hlogpu-opt %s --convert-hlo-to-linalg | FileCheck %s

// CHECK-LABEL: func @contraction
// CHECK:       arith.mulf %{{[a-z0-9_]*}}, %{{[a-z0-9_]*}} : f16
// CHECK:       arith.mulf {{.*}} fastmath<contract> : f32
func.func @contraction(%x: tensor<4xf16>, %y: tensor<4xf32>) -> (tensor<4xf16>, tensor<4xf32>) {
  %0 = hlo.multiply %x, %x : tensor<4xf16>
  %1 = hlo.multiply %y, %y : tensor<4xf32>
  return %0, %1 : tensor<4xf16>, tensor<4xf32>
}

// CHECK-LABEL: func @unsigned(%arg0: tensor<4xi8>) -> tensor<4xi8>
// CHECK:       kernel.fusion "larger"
// CHECK:       arith.maxui
// CHECK:       kernel.yield
func.func @unsigned(%x: tensor<4xui8>) -> tensor<4xui8> {
  %0 = hlo.fusion "larger"(%x) {
  ^bb0(%a: tensor<4xui8>):
    %1 = hlo.maximum %a, %a : tensor<4xui8>
    hlo.return %1 : tensor<4xui8>
  } : (tensor<4xui8>) -> tensor<4xui8>
  return %0 : tensor<4xui8>
}

// CHECK-LABEL: func @foreign(%arg0: ui8)
func.func @foreign(%x: ui8) -> ui8 {
  return %x : ui8
}
