// Forms that exporters write: weights as resources, CHLO as calls, and dimensions as tensors.
// RUN: hlogpu-opt %s --convert-stablehlo-to-hlo | FileCheck %s
// RUN: sed 's/0000803F//' %s | refused hlogpu-opt - --emit=hlo | FileCheck %s --check-prefix=SHORT

// CHECK:      hlo.constant dense<{{\[\[}}1.000000e+00, 2.000000e+00]]>
// CHECK-NEXT: hlo.erf
// CHECK-NEXT: hlo.transpose %{{.*}}, dims = [1, 0]
// CHECK-NEXT: hlo.custom_call @mhlo.other
// SHORT: error: the resource 'weights' has 4 bytes, which is no 'tensor<1x2xf32>'
func.func @main() -> tensor<2x1xf32> {
  %0 = stablehlo.constant dense_resource<weights> : tensor<1x2xf32>
  %1 = stablehlo.custom_call @mhlo.erf(%0) : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %2 = "stablehlo.transpose"(%1) {permutation = dense<[1, 0]> : tensor<2xi64>}
      : (tensor<1x2xf32>) -> tensor<2x1xf32>
  %3 = stablehlo.custom_call @mhlo.other(%2) : (tensor<2x1xf32>) -> tensor<2x1xf32>
  return %3 : tensor<2x1xf32>
}

// CHECK: hlo.top_k(%{{.*}}, k = 2, is_stable = false)
func.func private @best(%x: tensor<5xf32>) -> tensor<2xf32> {
  %0:2 = chlo.top_k(%x, k = 2, is_stable = false) : tensor<5xf32> -> (tensor<2xf32>, tensor<2xi32>)
  return %0#0 : tensor<2xf32>
}

// CHECK: hlo.constant dense<[false, true, false]>
func.func private @flags() -> tensor<3xi1> {
  %0 = stablehlo.constant dense_resource<flags> : tensor<3xi1>
  return %0 : tensor<3xi1>
}

{-# dialect_resources: { builtin: {
  weights: "0x040000000000803F00000040", flags: "0x01000000000100"
} } #-}
