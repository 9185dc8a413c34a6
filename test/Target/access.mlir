// RUN: hlogpu-opt %s --emit=ptx | FileCheck %s
// RUN: hlogpu-opt %s --emit=ptx --target=sm_80 | FileCheck %s

// An aligned access of 16 bytes is one instruction, whatever is done with its elements.

gpu.module @kernels {
  // CHECK-LABEL: .entry bytes(
  // CHECK: .maxntid 128
  // CHECK-NOT: ld.global
  // CHECK: ld.global{{(.nc)?}}.v4.b32
  // CHECK-NOT: {{ld|st}}.global
  // CHECK: st.global.v4.b32
  // CHECK-NOT: {{ld|st}}.global
  gpu.func @bytes(%x: memref<2048xi8> {llvm.noalias, llvm.readonly}, %y: memref<2048xi8> {llvm.noalias})
      kernel attributes {known_block_size = array<i32: 128, 1, 1>, kernel.index_bits = 32} {
    %c16 = arith.constant 16 : index
    %thread = gpu.thread_id x
    %i = arith.muli %thread, %c16 : index
    %v = vector.load %x[%i] {alignment = 16} : memref<2048xi8>, vector<16xi8>
    %w = arith.muli %v, %v : vector<16xi8>
    vector.store %w, %y[%i] {alignment = 16} : memref<2048xi8>, vector<16xi8>
    gpu.return
  }

  // CHECK-LABEL: .entry every_other(
  // CHECK-NOT: ld.global
  // CHECK: ld.global{{(.nc)?}}.v4.b32
  // CHECK-NOT: ld.global
  gpu.func @every_other(%x: memref<1024xbf16> {llvm.noalias, llvm.readonly}, %y: memref<1024xf32> {llvm.noalias}) kernel {
    %c8 = arith.constant 8 : index
    %thread = gpu.thread_id x
    %i = arith.muli %thread, %c8 : index
    %v = vector.load %x[%i] {alignment = 16} : memref<1024xbf16>, vector<8xbf16>
    %e:8 = vector.to_elements %v : vector<8xbf16>
    %even = vector.from_elements %e#0, %e#2, %e#4, %e#7 : vector<4xbf16>
    %w = arith.extf %even : vector<4xbf16> to vector<4xf32>
    vector.store %w, %y[%i] {alignment = 16} : memref<1024xf32>, vector<4xf32>
    gpu.return
  }

  // Constant offsets go into the instruction, and a byte offset is never computed in 32 bits.
  // CHECK-LABEL: .entry narrow_index(
  // CHECK: {{mul|mad}}.wide.{{[su]}}32
  // CHECK: ld.global{{(.nc)?}}.v4.b32 {{.*}}[[[BASE:%rd[0-9]+]]];
  // CHECK: ld.global{{(.nc)?}}.v4.b32 {{.*}}[[[BASE]]+2048];
  gpu.func @narrow_index(%x: memref<2000000000xf32> {llvm.noalias, llvm.readonly}, %y: memref<2000000000xf32> {llvm.noalias})
      kernel attributes {known_block_size = array<i32: 128, 1, 1>, kernel.index_bits = 32} {
    %c4 = arith.constant 4 : index
    %c512 = arith.constant 512 : index
    %c1000 = arith.constant 1000 : index
    %thread = gpu.thread_id x
    %block = gpu.block_id x
    %row = arith.muli %block, %c1000 : index
    %column = arith.muli %thread, %c4 : index
    %i = arith.addi %row, %column : index
    %j = arith.addi %i, %c512 : index
    %a = vector.load %x[%i] {alignment = 16} : memref<2000000000xf32>, vector<4xf32>
    %b = vector.load %x[%j] {alignment = 16} : memref<2000000000xf32>, vector<4xf32>
    %sum = arith.addf %a, %b : vector<4xf32>
    vector.store %sum, %y[%i] {alignment = 16} : memref<2000000000xf32>, vector<4xf32>
    gpu.return
  }

  // Nothing says that this one is aligned.
  // CHECK-LABEL: .entry unaligned(
  // CHECK-NOT: global{{.*}}.v{{[24]}}
  gpu.func @unaligned(%x: memref<999xf32> {llvm.noalias, llvm.readonly, llvm.align = 16}, %y: memref<999xf32> {llvm.noalias, llvm.align = 16}) kernel {
    %i = gpu.thread_id x
    %v = vector.load %x[%i] : memref<999xf32>, vector<4xf32>
    vector.store %v, %y[%i] : memref<999xf32>, vector<4xf32>
    gpu.return
  }
}
