// RUN: hlogpu-opt %s --convert-stablehlo-to-hlo --split-input-file --verify-diagnostics

func.func @no_counterpart(%x: tensor<4xf32>) {
  // expected-error @+1 {{'stablehlo.uniform_dequantize' is not supported}}
  %0 = "stablehlo.uniform_dequantize"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @wrong_kind_of_attribute(%x: tensor<4xf32>) {
  // expected-error @+1 {{Invalid attribute `dimensions`}}
  %0 = "stablehlo.reverse"(%x) <{dimensions = 0}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @verified_after_renaming(%x: tensor<4xf32>) {
  // expected-error @+1 {{the result is 'tensor<5xf32>', expected 'tensor<4xf32>'}}
  %0 = "stablehlo.negate"(%x) : (tensor<4xf32>) -> tensor<5xf32>
  return
}
