// RUN: toy-compile %s | FileCheck %s

// Both ops share one kernel, which reads 16 bytes at a time.
// CHECK: .target sm_80
// CHECK: .entry
// CHECK: ld.global.nc.v4
// CHECK-NOT: .entry
func.func @main(%x: tensor<4096x4096xf32>) -> tensor<4096x4096xf32> {
  %once = toy.swish %x : tensor<4096x4096xf32>
  %twice = toy.swish %once : tensor<4096x4096xf32>
  return %twice : tensor<4096x4096xf32>
}
