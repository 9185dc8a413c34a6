// RUN: hlogpu-opt %s --hlo-simplify-loops --hlo-simplify | FileCheck %s

// CHECK: hlo.exponential
// CHECK: hlo.while(%{{[^,]*}}, %{{[^,]*}}) :
// CHECK-NOT: hlo.sine
// A result that is larger than its operand is not worth keeping in memory.
// CHECK: hlo.convert
// CHECK-NOT: hlo.sine
func.func @main(%n: tensor<i32>, %x: tensor<8xf32>, %bytes: tensor<8xi8>) -> tensor<8xf32> {
  %end:3 = hlo.while(%i = %n, %sum = %x, %unread = %x)
      : tensor<i32>, tensor<8xf32>, tensor<8xf32> cond {
    %more = hlo.compare GE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %next = hlo.subtract %i, %n : tensor<i32>
    %same = hlo.exponential %x : tensor<8xf32>
    %wide = hlo.convert %bytes : (tensor<8xi8>) -> tensor<8xf32>
    %term = hlo.multiply %same, %wide : tensor<8xf32>
    %larger = hlo.add %sum, %term : tensor<8xf32>
    %wasted = hlo.sine %unread : tensor<8xf32>
    hlo.return %next, %larger, %wasted : tensor<i32>, tensor<8xf32>, tensor<8xf32>
  }
  return %end#1 : tensor<8xf32>
}

// A loop that makes no trip must not start the one inside it, which might never end.
// CHECK-LABEL: @nested
// CHECK: hlo.while
// CHECK-NEXT: hlo.compare LT
// CHECK: hlo.while
// CHECK: hlo.cosine
// CHECK: hlo.add
func.func @nested(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %end = hlo.while(%sum = %x) : tensor<f32> cond {
    %more = hlo.compare LT, %sum, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %step = hlo.while(%z = %y) : tensor<f32> cond {
      %more = hlo.compare GT, %z, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
      hlo.return %more : tensor<i1>
    } do {
      %next = hlo.cosine %z : tensor<f32>
      hlo.return %next : tensor<f32>
    }
    %larger = hlo.add %sum, %step : tensor<f32>
    hlo.return %larger : tensor<f32>
  }
  return %end : tensor<f32>
}

// A product reads large weights where they lie, while small ones are transposed once.
// CHECK-LABEL: @weights
// CHECK: hlo.transpose {{.*}} -> tensor<8x1024xf32>
// CHECK: hlo.while
// CHECK-NOT: hlo.transpose {{.*}} -> tensor<8x1024xf32>
// CHECK: hlo.transpose {{.*}} -> tensor<1024x1024xf32>
// CHECK: hlo.dot_general
func.func @weights(%x: tensor<8x1024xf32>, %large: tensor<1024x1024xf32>, %small: tensor<1024x8xf32>,
                   %n: tensor<i32>) -> tensor<8x1024xf32> {
  %end:2 = hlo.while(%i = %n, %h = %x) : tensor<i32>, tensor<8x1024xf32> cond {
    %more = hlo.compare GE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %next = hlo.subtract %i, %n : tensor<i32>
    %w = hlo.transpose %large, dims = [1, 0] : (tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
    %v = hlo.transpose %small, dims = [1, 0] : (tensor<1024x8xf32>) -> tensor<8x1024xf32>
    %y = hlo.dot_general %h, %w, contracting_dims = [1] x [0]
        : (tensor<8x1024xf32>, tensor<1024x1024xf32>) -> tensor<8x1024xf32>
    %z = hlo.multiply %y, %v : tensor<8x1024xf32>
    hlo.return %next, %z : tensor<i32>, tensor<8x1024xf32>
  }
  return %end#1 : tensor<8x1024xf32>
}
