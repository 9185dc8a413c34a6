// RUN: hlogpu-opt %s --convert-kernel-to-gpu | FileCheck %s --check-prefixes=CHECK,WARP32
// RUN: hlogpu-opt %s --convert-kernel-to-gpu=target=gfx942 \
// RUN:   | FileCheck %s --check-prefixes=CHECK,WARP64

// Equal kernels are shared.
// CHECK: kernel.launch @kernels::@sum(%{{.*}}) grid [3, 1] threads 64
// CHECK: kernel.launch @kernels::@sum(

// Two warps meet in shared memory; one warp of 64 needs none.
// CHECK: gpu.func @sum({{.*}} llvm.readonly}, {{.*}} llvm.noalias})
// WARP32-SAME: workgroup(
// WARP32-COUNT-5: gpu.shuffle xor
// WARP32: gpu.barrier
// WARP64-NOT: workgroup
// WARP64-COUNT-4: gpu.shuffle xor
// WARP64-COUNT-4: gpu.shuffle idx
// CHECK-NOT: gpu.barrier
// CHECK-NOT: gpu.func
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = kernel.dispatch "sum"(%x) : (tensor<64xf32>) -> tensor<64xf32> {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    scf.forall (%block) in (3) {
      scf.forall (%thread) in (64) {
        %v = memref.load %in[%thread] : memref<64xf32>
        %sum = kernel.reduce %v threads 64 stride 1 : f32 {
        ^bb0(%a: f32, %b: f32):
          %c = arith.addf %a, %b : f32
          kernel.yield %c : f32
        }
        memref.store %sum, %out[%thread] : memref<64xf32>
      }
    }
    kernel.yield
  }
  %z = kernel.dispatch "again"(%y) : (tensor<64xf32>) -> tensor<64xf32> {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    scf.forall (%block) in (1) {
      scf.forall (%thread) in (64) {
        %v = memref.load %in[%thread] : memref<64xf32>
        %sum = kernel.reduce %v threads 64 stride 1 : f32 {
        ^bb0(%a: f32, %b: f32):
          %c = arith.addf %a, %b : f32
          kernel.yield %c : f32
        }
        memref.store %sum, %out[%thread] : memref<64xf32>
      }
    }
    kernel.yield
  }
  return %z : tensor<64xf32>
}
