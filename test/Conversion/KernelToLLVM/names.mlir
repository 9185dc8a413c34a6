// RUN: hlogpu-opt %s --hlogpu-legalize-kernel-names | FileCheck %s

// CHECK: kernel.launch @kernels::@fusion_1(
// CHECK: kernel.launch @kernels::@fusion_1_1(
func.func @main() -> (tensor<f32>, tensor<f32>) {
  %a = kernel.launch @kernels::@fusion.1() grid [1, 1] threads 1 : () -> tensor<f32>
  %b = kernel.launch @kernels::@fusion_1() grid [1, 1] threads 1 : () -> tensor<f32>
  return %a, %b : tensor<f32>, tensor<f32>
}

gpu.module @kernels {
  // CHECK: gpu.func @fusion_1(
  gpu.func @fusion.1(%y: memref<1xf32>) kernel { gpu.return }
  // CHECK: gpu.func @fusion_1_1(
  gpu.func @fusion_1(%y: memref<1xf32>) kernel { gpu.return }
  // CHECK: gpu.func @kernel___nv_expf(
  gpu.func @__nv_expf(%y: memref<1xf32>) kernel { gpu.return }
  // CHECK: gpu.func @kernel_7_up_(
  gpu.func @"7 up;"(%y: memref<1xf32>) kernel { gpu.return }
  // CHECK: gpu.func @negate(
  gpu.func @negate(%y: memref<1xf32>) kernel { gpu.return }
}
