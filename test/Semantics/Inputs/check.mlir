func.func @main() {
  %found = hlo.constant dense<[0x7FC00000, FOUND]> : tensor<2xf32>
  %expected = hlo.constant dense<[0x7FC00000, 1.0]> : tensor<2xf32>
  hlo.custom_call @check.expect_CHECK(%found, %expected) : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}
