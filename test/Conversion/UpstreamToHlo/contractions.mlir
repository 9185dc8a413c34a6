// RUN: hlogpu-opt --convert-upstream-to-hlo %s | FileCheck %s
// RUN: each-device hlogpu-run %s --check

#a = affine_map<(i, j, k) -> (k, i)>
#b = affine_map<(i, j, k) -> (j, k)>
#c = affine_map<(i, j, k) -> (j, i)>
func.func @main(%a: tensor<24x8xbf16>, %b: tensor<16x24xbf16>, %c: tensor<16x8xf32>, %image: tensor<2x9x9x4xf32>,
                %filter: tensor<3x3x4x6xf32>, %each: tensor<3x3x4x2xf32>, %bytes: tensor<8x8xi8>)
    -> (tensor<16x8xf32>, tensor<2x5x5x6xf32>, tensor<2x4x4x4x2xf32>, tensor<2x4x4x4xf32>, tensor<2x5x5x4xf32>, tensor<8x8xi32>) {
  // The factors keep their narrow type, and the start is added.
  // CHECK: hlo.dot_general {{.*}}contracting_dims = [0] x [1] : (tensor<24x8xbf16>, tensor<16x24xbf16>) -> tensor<8x16xf32>
  // CHECK: hlo.add
  %product = linalg.generic {indexing_maps = [#a, #b, #c], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : tensor<24x8xbf16>, tensor<16x24xbf16>) outs(%c : tensor<16x8xf32>) {
  ^bb0(%x: bf16, %y: bf16, %sum: f32):
    %wideX = arith.extf %x : bf16 to f32
    %wideY = arith.extf %y : bf16 to f32
    %term = arith.mulf %wideX, %wideY : f32
    %next = arith.addf %term, %sum : f32
    linalg.yield %next : f32
  } -> tensor<16x8xf32>

  // The convolution takes the padding over.
  // CHECK: hlo.convolution{{.*}}[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]{{.*}}stride = [2, 2], pad = {{\[\[}}1, 1], [1, 1]]
  %zero = arith.constant 0.0 : f32
  %padded = tensor.pad %image low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %y: index, %x: index, %f: index):
    tensor.yield %zero : f32
  } : tensor<2x9x9x4xf32> to tensor<2x11x11x4xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x5x5x6xf32>
  %convolved = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %filter : tensor<2x11x11x4xf32>, tensor<3x3x4x6xf32>) outs(%zeros : tensor<2x5x5x6xf32>) -> tensor<2x5x5x6xf32>

  // This one could have a fifth row and column.
  // CHECK: hlo.convolution{{.*}}rhs_dilate = [2, 2]{{.*}}feature_group_count = 4
  // CHECK: hlo.slice
  %ones = arith.constant dense<1.0> : tensor<2x4x4x4x2xf32>
  %depthwise = linalg.depthwise_conv_2d_nhwc_hwcm {dilations = dense<2> : tensor<2xi64>}
      ins(%image, %each : tensor<2x9x9x4xf32>, tensor<3x3x4x2xf32>) outs(%ones : tensor<2x4x4x4x2xf32>) -> tensor<2x4x4x4x2xf32>

  // CHECK: hlo.reduce_window{{.*}}window_dimensions = array<i64: 1, 3, 3, 1>
  %window = tensor.empty() : tensor<3x3xf32>
  %halves = arith.constant dense<0.5> : tensor<2x4x4x4xf32>
  %sums = linalg.pooling_nhwc_sum {strides = dense<2> : tensor<2xi64>}
      ins(%image, %window : tensor<2x9x9x4xf32>, tensor<3x3xf32>) outs(%halves : tensor<2x4x4x4xf32>) -> tensor<2x4x4x4xf32>

  // Zeros are not neutral for a maximum that starts lower, so they stay.
  // CHECK: hlo.reduce_window{{.*}}padding = dense<0>
  %lowest = arith.constant dense<-9.0> : tensor<2x5x5x4xf32>
  %maxima = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %window : tensor<2x11x11x4xf32>, tensor<3x3xf32>) outs(%lowest : tensor<2x5x5x4xf32>) -> tensor<2x5x5x4xf32>

  // CHECK: hlo.dot_general {{.*}}(tensor<8x8xi32>, tensor<8x8xi32>)
  %none = arith.constant dense<0> : tensor<8x8xi32>
  %unsigned = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>} ins(%bytes, %bytes : tensor<8x8xi8>, tensor<8x8xi8>) outs(%none : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %product, %convolved, %depthwise, %sums, %maxima, %unsigned
      : tensor<16x8xf32>, tensor<2x5x5x6xf32>, tensor<2x4x4x4x2xf32>, tensor<2x4x4x4xf32>, tensor<2x5x5x4xf32>, tensor<8x8xi32>
}
