// Each target multiplies on its own unit, and f32 only where it may be rounded.
// RUN: split-file %s %t
// RUN: hlogpu-opt %t/half.mlir --emit=ptx | FileCheck %s --check-prefix=GROUP
// RUN: hlogpu-opt %t/half.mlir --emit=ptx --target=sm_80 | FileCheck %s --check-prefix=SYNC
// RUN: hlogpu-opt %t/half.mlir --emit=llvm-ir --target=gfx942 | FileCheck %s --check-prefix=MFMA
// RUN: hlogpu-opt %t/half.mlir --emit=llvm-ir --target=gfx1100 | FileCheck %s --check-prefix=WMMA
// RUN: hlogpu-opt %t/large.mlir --emit=ptx | FileCheck %s --check-prefix=BULK
// RUN: hlogpu-opt %t/large.mlir --emit=gpu | hlogpu-opt - --emit=llvm | grep -q cp.async.bulk
// RUN: hlogpu-opt %t/single.mlir --emit=linalg | FileCheck %s --check-prefix=SINGLE
// RUN: hlogpu-opt %t/half.mlir --emit=gpu | hlogpu-opt - --emit=llvm | grep -q wgmma

// GROUP: cp.async.cg.shared.global
// GROUP: fence.proxy.async
// GROUP: wgmma.mma_async.sync.aligned.m64n{{[0-9]+}}k16.f32.bf16.bf16
// SYNC: ldmatrix.sync.aligned.m8n8.x4.trans
// SYNC: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// MFMA: llvm.amdgcn.mfma.f32.16x16x16bf16
// WMMA: llvm.amdgcn.wmma.f32.16x16x16.bf16
// These rows are not aligned for bulk copies.
//--- half.mlir
func.func @main(%x: tensor<1024x508xbf16>, %w: tensor<508x1024xbf16>) -> tensor<1024x1024xbf16> {
  %0 = hlo.dot_general %x, %w, contracting_dims = [1] x [0]
      : (tensor<1024x508xbf16>, tensor<508x1024xbf16>) -> tensor<1024x1024xbf16>
  return %0 : tensor<1024x1024xbf16>
}

// BULK-DAG: .minnctapersm 1
// BULK-DAG: mbarrier.init
// BULK-DAG: setmaxnreg.dec
// BULK-DAG: tensormap.replace.tile.global_dim{{.*}}, 1, 4096;
// BULK-DAG: cp.async.bulk.tensor.3d
// BULK-DAG: mbarrier.try_wait.parity
// BULK-DAG: wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16
//--- large.mlir
func.func @main(%x: tensor<4096x4096xf16>) -> tensor<4096x4096xf16> {
  %0 = hlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<4096x4096xf16>, tensor<4096x4096xf16>) -> tensor<4096x4096xf16>
  return %0 : tensor<4096x4096xf16>
}

// SINGLE: #kernel.tiling<unit = mma_sync
// SINGLE: #kernel.tiling<unit = fma
// A product with a vector has nothing to reuse.
// SINGLE: #kernel.schedule
//--- single.mlir
func.func @main(%x: tensor<1024x1024xf32>, %v: tensor<1024xf32>) -> tensor<1024xf32> {
  %0 = hlo.dot_general %x, %x, contracting_dims = [1] x [0]
      : (tensor<1024x1024xf32>, tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  %1 = hlo.dot_general %0, %x, contracting_dims = [1] x [0], precision = [HIGHEST, HIGHEST]
      : (tensor<1024x1024xf32>, tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
  %2 = hlo.dot_general %1, %v, contracting_dims = [1] x [0]
      : (tensor<1024x1024xf32>, tensor<1024xf32>) -> tensor<1024xf32>
  return %2 : tensor<1024xf32>
}
