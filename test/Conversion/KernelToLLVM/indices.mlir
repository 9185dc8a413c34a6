// RUN: hlogpu-opt %s --convert-kernels-to-nvvm | FileCheck %s
// RUN: hlogpu-opt %s --convert-kernels-to-rocdl=target=gfx942 | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @narrow(%arg0: !llvm.ptr)
  // CHECK: llvm.mul {{.*}} overflow<nsw> : i32
  // CHECK: llvm.mul %{{[0-9]+}}, %{{[0-9]+}} : i32
  gpu.func @narrow(%x: memref<64xi32>) kernel attributes {kernel.index_bits = 32} {
    %block = gpu.block_id x
    %i = arith.muli %block, %block : index
    %value = memref.load %x[%i] : memref<64xi32>
    %wraps = arith.muli %value, %value : i32
    memref.store %wraps, %x[%i] : memref<64xi32>
    gpu.return
  }

  // CHECK-LABEL: llvm.func @wide(%arg0: !llvm.ptr)
  // CHECK: llvm.mul %{{[0-9]+}}, %{{[0-9]+}} : i64
  gpu.func @wide(%x: memref<64xi32>) kernel {
    %block = gpu.block_id x
    %i = arith.muli %block, %block : index
    %value = memref.load %x[%i] : memref<64xi32>
    memref.store %value, %x[%block] : memref<64xi32>
    gpu.return
  }
}
