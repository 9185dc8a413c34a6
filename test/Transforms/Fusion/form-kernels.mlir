// RUN: hlogpu-opt %s --hlogpu-form-kernels | FileCheck %s
// RUN: hlogpu-opt %s --hlogpu-form-kernels=fuse=false | FileCheck %s --check-prefix=APART

// CHECK-LABEL: @plain_linalg
// CHECK-NEXT: kernel.fusion
// CHECK: linalg.exp
// CHECK-NEXT: linalg.add
// CHECK-NEXT: kernel.yield
// APART-LABEL: @plain_linalg
// APART-COUNT-2: kernel.fusion
// APART-NOT: kernel.fusion
// APART-LABEL: @dynamic_shapes
func.func @plain_linalg(%x: tensor<100xf32>) -> tensor<100xf32> {
  %empty = tensor.empty() : tensor<100xf32>
  %e = linalg.exp ins(%x : tensor<100xf32>) outs(%empty : tensor<100xf32>) -> tensor<100xf32>
  %y = linalg.add ins(%e, %x : tensor<100xf32>, tensor<100xf32>) outs(%empty : tensor<100xf32>)
      -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// CHECK-LABEL: @dynamic_shapes
// CHECK-NEXT: linalg.exp
func.func @dynamic_shapes(%x: tensor<?xf32>) -> tensor<?xf32> {
  %e = linalg.exp ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %e : tensor<?xf32>
}

// A scan cannot be read at a stride in the kernel that computes it.
// CHECK-LABEL: @takes_apart
// CHECK: kernel.scan
// CHECK: kernel.fusion
// CHECK: tensor.extract_slice
func.func @takes_apart(%x: tensor<100xi32>) -> tensor<50xi32> {
  %y = kernel.fusion "both"(%x) : (tensor<100xi32>) -> tensor<50xi32> {
  ^bb0(%a: tensor<100xi32>):
    %sums = kernel.scan %a dimension 0 : (tensor<100xi32>) -> tensor<100xi32> {
    ^bb0(%p: i32, %q: i32):
      %s = arith.addi %p, %q : i32
      kernel.yield %s : i32
    }
    %even = tensor.extract_slice %sums[0] [50] [2] : tensor<100xi32> to tensor<50xi32>
    kernel.yield %even : tensor<50xi32>
  }
  return %y : tensor<50xi32>
}
