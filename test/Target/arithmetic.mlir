// RUN: hlogpu-opt %s --emit=ptx | FileCheck %s --check-prefixes=PTX,KEEP --implicit-check-not=call
// RUN: hlogpu-opt %s --emit=ptx --ftz | FileCheck %s --check-prefixes=PTX,FTZ
// RUN: hlogpu-opt %s --emit=hsaco --target=gfx942 -o %t
// RUN: llvm-objdump -D -j .rodata %t | FileCheck %s --check-prefix=AMD-KEEP
// RUN: hlogpu-opt %s --emit=hsaco --target=gfx942 --ftz -o %t
// RUN: llvm-objdump -D -j .rodata %t | FileCheck %s --check-prefix=AMD-FTZ

// AMD-KEEP: .amdhsa_float_denorm_mode_32 3
// AMD-FTZ: .amdhsa_float_denorm_mode_32 0
// AMD-FTZ-NEXT: .amdhsa_float_denorm_mode_16_64 3

gpu.module @kernels {
  // PTX-LABEL: .entry half(
  // PTX-COUNT-4: mul.rn.f16x2
  // PTX-COUNT-4: add.rn.f16x2
  gpu.func @half(%x: memref<8xf16>) kernel {
    %c0 = arith.constant 0 : index
    %v = vector.load %x[%c0] {alignment = 16} : memref<8xf16>, vector<8xf16>
    %square = arith.mulf %v, %v : vector<8xf16>
    %sum = arith.addf %square, %v : vector<8xf16>
    vector.store %sum, %x[%c0] {alignment = 16} : memref<8xf16>, vector<8xf16>
    gpu.return
  }

  // PTX-LABEL: .entry narrowing(
  // PTX-COUNT-2: cvt.rn{{(.ftz)?}}.bf16x2.f32
  // PTX-COUNT-2: mul.rn.bf16x2
  gpu.func @narrowing(%x: memref<4xf32>, %y: memref<4xbf16>) kernel {
    %c0 = arith.constant 0 : index
    %v = vector.load %x[%c0] {alignment = 16} : memref<4xf32>, vector<4xf32>
    %narrow = arith.truncf %v : vector<4xf32> to vector<4xbf16>
    %square = arith.mulf %narrow, %narrow : vector<4xbf16>
    vector.store %square, %y[%c0] {alignment = 8} : memref<4xbf16>, vector<4xbf16>
    gpu.return
  }

  // PTX-LABEL: .entry rounded(
  // KEEP: sqrt.rn.f32
  // KEEP: div.rn.f32
  // FTZ: sqrt.rn.ftz.f32
  // FTZ: div.rn.ftz.f32
  gpu.func @rounded(%x: memref<8xf32>) kernel {
    %i = gpu.thread_id x
    %v = memref.load %x[%i] : memref<8xf32>
    %root = math.sqrt %v : f32
    %quotient = arith.divf %v, %root : f32
    memref.store %quotient, %x[%i] : memref<8xf32>
    gpu.return
  }

  // The device library follows the flag.
  // PTX-LABEL: .entry library(
  // KEEP: lg2.approx.f32
  // FTZ: lg2.approx.ftz.f32
  gpu.func @library(%x: memref<8xf32>) kernel {
    %i = gpu.thread_id x
    %v = memref.load %x[%i] : memref<8xf32>
    %root = math.cbrt %v : f32
    memref.store %root, %x[%i] : memref<8xf32>
    gpu.return
  }
}
