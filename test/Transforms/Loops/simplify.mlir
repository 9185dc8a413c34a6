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
