// RUN: hlogpu-opt %s --hlo-call-matmul | hlogpu-opt | FileCheck %s

!x = tensor<512x256xbf16>
!w = tensor<256x384xbf16>
!y = tensor<512x384xbf16>
// A short sum is generated if that saves the kernel for the rest of its epilogue.
!long_x = tensor<512x8192xbf16>
!long_w = tensor<8192x384xbf16>
!large = tensor<2048x2048xf32>
!small = tensor<256x256xf32>
!tiny = tensor<100000x4x4xf32>

// CHECK-LABEL: @transposed
// CHECK-NEXT: library.matmul(%arg1, %arg0) [#library.view<[1, 384, 256] by[384, 1, 384] at 0>, #library.view<[1, 256, 512] by[256, 1, 256] at 0>
// CHECK-NEXT: return
func.func @transposed(%x: !x, %w: !w) -> tensor<384x512xbf16> {
  %y = hlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !y
  %t = hlo.transpose %y, dims = [1, 0] : (!y) -> tensor<384x512xbf16>
  return %t : tensor<384x512xbf16>
}

// CHECK-LABEL: @sliced_and_widened
// CHECK-NEXT: library.matmul(%arg0, %arg1) [#library.view<[1, 512, 256] by[262144, 512, 1] at 64>
// CHECK-SAME: xbf16>) -> tensor<512x384xf32>
func.func @sliced_and_widened(%x: tensor<512x512xbf16>, %w: !w) -> tensor<512x384xf32> {
  %s = hlo.slice %x [0:512, 64:320] : (tensor<512x512xbf16>) -> !x
  %a = hlo.convert %s : (!x) -> tensor<512x256xf32>
  %b = hlo.convert %w : (!w) -> tensor<256x384xf32>
  %y = hlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<512x256xf32>, tensor<256x384xf32>) -> tensor<512x384xf32>
  return %y : tensor<512x384xf32>
}

// The second scaling follows a sum, so it stays.
// CHECK-LABEL: @epilogue
// CHECK: library.matmul(%arg0, %arg1, %arg2, %arg3) {{.*}} by[0, 0, 1] {{.*}} {scale = 2.5{{0*}}e-01
// CHECK-NEXT: hlo.divide
func.func @epilogue(%x: !long_x, %w: !long_w, %bias: tensor<384xbf16>, %residual: !y) -> !y {
  %four = hlo.constant dense<4.0> : !y
  %0 = hlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!long_x, !long_w) -> !y
  %1 = hlo.divide %0, %four : !y
  %rows = hlo.broadcast_in_dim %bias, dims = [1] : (tensor<384xbf16>) -> !y
  %2 = hlo.add %1, %rows : !y
  %3 = hlo.add %residual, %2 : !y
  %4 = hlo.divide %3, %four : !y
  return %4 : !y
}

// CHECK-LABEL: @relu_and_lookalike
// CHECK: library.matmul(%arg0, %arg1) {{.*}} {relu,
// CHECK: library.matmul(%arg0, %arg2) {{.*}} {scale
// CHECK: hlo.maximum
func.func @relu_and_lookalike(%x: !x, %w: !w, %v: !w) -> (!y, tensor<1xbf16>) {
  %zero = hlo.constant dense<0.0> : !y
  %one = hlo.constant dense<1.0> : !y
  %0 = hlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !y
  %1 = hlo.maximum %zero, %0 : !y
  %2 = hlo.dot_general %x, %v, contracting_dims = [1] x [0] : (!x, !w) -> !y
  %3 = hlo.maximum %2, %one : !y
  %4 = hlo.reshape %3 : (!y) -> tensor<196608xbf16>
  %5 = hlo.slice %4 [0:1] : (tensor<196608xbf16>) -> tensor<1xbf16>
  return %1, %5 : !y, tensor<1xbf16>
}

// CHECK-LABEL: @gelu_and_lookalike
// CHECK: library.matmul(%arg0, %arg1) {{.*}} {gelu,
// CHECK: library.matmul(%arg0, %arg2) {{.*}} {scale
// CHECK: hlo.tanh
func.func @gelu_and_lookalike(%x: !long_x, %w: !long_w, %v: !long_w) -> (!y, !y) {
  %half = hlo.constant dense<0.5> : !y
  %slope = hlo.constant dense<0.7979> : !y
  %cubic = hlo.constant dense<0.03568> : !y
  %0 = hlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!long_x, !long_w) -> !y
  %1 = hlo.multiply %0, %0 : !y
  %2 = hlo.multiply %1, %cubic : !y
  %3 = hlo.add %slope, %2 : !y
  %4 = hlo.multiply %0, %3 : !y
  %5 = hlo.tanh %4 : !y
  %6 = hlo.multiply %half, %5 : !y
  %7 = hlo.add %6, %half : !y
  %8 = hlo.multiply %7, %0 : !y

  %a = hlo.dot_general %x, %v, contracting_dims = [1] x [0] : (!long_x, !long_w) -> !y
  %b = hlo.multiply %a, %slope : !y
  %c = hlo.tanh %b : !y
  %d = hlo.multiply %half, %c : !y
  %e = hlo.add %d, %half : !y
  %f = hlo.multiply %e, %a : !y
  return %8, %f : !y, !y
}

// CHECK-LABEL: @tf32
// CHECK: library.matmul(%arg0, %arg0) {{.*}} tf32
// CHECK-NOT: tf32
// CHECK: library.matmul{{.*}} : f64, workspace
// A small one is exact too, and generated.
// CHECK: hlo.dot_general %arg1, %arg1
func.func @tf32(%x: !large, %s: !small) -> (!large, !large, !small) {
  %0 = hlo.dot_general %x, %x, contracting_dims = [1] x [0] : (!large, !large) -> !large
  %1 = hlo.dot_general %x, %x, contracting_dims = [1] x [0], precision = [HIGHEST, HIGHEST]
      : (!large, !large) -> !large
  %2 = hlo.dot_general %s, %s, contracting_dims = [1] x [0] : (!small, !small) -> !small
  return %0, %1, %2 : !large, !large, !small
}

// CHECK-LABEL: @padded_integers
// CHECK: library.matmul{{.*}} (tensor<1x3001x2016xi8>, tensor<1x4016x2016xi8>) -> tensor<1x3001x4016xi32>
// CHECK-NEXT: hlo.slice
func.func @padded_integers(%x: tensor<3001x2003xi8>, %w: tensor<2003x4005xi8>) -> tensor<3001x4005xi32> {
  %y = hlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<3001x2003xi8>, tensor<2003x4005xi8>) -> tensor<3001x4005xi32>
  return %y : tensor<3001x4005xi32>
}

// CHECK-LABEL: @tiny_or_thin
// CHECK-NOT: library.matmul
func.func @tiny_or_thin(%t: !tiny, %x: tensor<2x8192xbf16>, %q: tensor<8192x8192xi8>)
    -> (!tiny, tensor<2x8192xbf16>) {
  %0 = hlo.dot_general %t, %t, batching_dims = [0] x [0], contracting_dims = [2] x [1]
      : (!tiny, !tiny) -> !tiny
  %w = hlo.convert %q : (tensor<8192x8192xi8>) -> tensor<8192x8192xbf16>
  %1 = hlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<2x8192xbf16>, tensor<8192x8192xbf16>) -> tensor<2x8192xbf16>
  return %0, %1 : !tiny, tensor<2x8192xbf16>
}

// Heads become a batch rather than a copy, and rows of 75 become columns.
// CHECK-LABEL: @heads
// CHECK-NEXT: library.matmul(%arg1, %arg0) [#library.view<[4, 75, 1024] by[0, 1024, 1] at 0>, #library.view<[4, 1024, 128] by[131072, 128, 1] at 0>
// CHECK: hlo.transpose
func.func @heads(%w: tensor<4x1024x128xbf16>, %x: tensor<75x1024xbf16>) -> tensor<4x128x75xbf16> {
  %y = hlo.dot_general %w, %x, contracting_dims = [1] x [1]
      : (tensor<4x1024x128xbf16>, tensor<75x1024xbf16>) -> tensor<4x128x75xbf16>
  return %y : tensor<4x128x75xbf16>
}

// CHECK-LABEL: @few_tiles
// CHECK-NEXT: library.matmul(%arg0, %arg1) [#library.view<[8, 64, 512] by[512, 4096, 1] at 0>{{.*}} -> tensor<8x64x256xf32>
// CHECK: hlo.reduce
// CHECK: hlo.convert
func.func @few_tiles(%x: tensor<64x4096xbf16>, %w: tensor<4096x256xbf16>) -> tensor<64x256xbf16> {
  %y = hlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<64x4096xbf16>, tensor<4096x256xbf16>) -> tensor<64x256xbf16>
  return %y : tensor<64x256xbf16>
}

// The gradient by an odd vocabulary gets the rows of the padding too, and loses them again.
// CHECK-LABEL: @odd_rows_of_a_copy
// CHECK: library.matmul{{.*}}<[1, 5008, 4096] by[{{[0-9]+}}, 1, 5008] at 0>{{.*}} -> tensor<1x5008x768xbf16>
// CHECK: -> tensor<5001x768xbf16>
func.func @odd_rows_of_a_copy(%g: tensor<4096x5001xbf16>, %x: tensor<4096x768xbf16>) -> tensor<5001x768xbf16> {
  %y = hlo.dot_general %g, %x, contracting_dims = [0] x [0]
      : (tensor<4096x5001xbf16>, tensor<4096x768xbf16>) -> tensor<5001x768xbf16>
  return %y : tensor<5001x768xbf16>
}
