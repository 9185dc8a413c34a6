// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics --convert-hlo-to-linalg

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile a call of the unknown custom target 'mine'}}
  %0 = hlo.custom_call @mine(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main() -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile a constant whose values the dump left out}}
  %0 = hlo.elided_constant : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main() -> tensor<4xf32> {
  // expected-error @+1 {{cannot compile the instruction 'infeed'}}
  %0 = hlo.opaque "infeed"() : () -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main(%x: tensor<4xi4>) -> tensor<4xi4> {
  // expected-error @+1 {{expected static row-major tensors of real numbers, 8 bits or wider}}
  %0 = hlo.negate %x : tensor<4xi4>
  return %0 : tensor<4xi4>
}
