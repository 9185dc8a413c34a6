// The kernel below is right. Each run plants one fault in it, by enabling the lines with one tag.

// DEFINE: %{sim} = hlogpu-run - --device=sim
// DEFINE: %{tag} =
// DEFINE: %{plant} = sed 's|^ *// %{tag}>||' %s | not %{sim} 2>&1 | FileCheck %s --check-prefix=%{tag}

// RUN: %{sim} < %s | FileCheck %s
// CHECK: result 0: f32[64]

// REDEFINE: %{tag} = PAST
// RUN: %{plant}
// PAST: model.hlo:7:3: error: out-of-bounds read of 4 element(s) at index 61 of argument 0, which has 64 [thread 61 of block 0, kernel 'kernel_k', instruction 'slice.1']

// REDEFINE: %{tag} = BEFORE
// RUN: %{plant}
// BEFORE: error: out-of-bounds write of 1 element(s) at index -1 of shared buffer 0

// REDEFINE: %{tag} = ALIGN
// RUN: %{plant}
// ALIGN: error: misaligned read at byte 8 of argument 0, expected an address that is a multiple of 16

// REDEFINE: %{tag} = INPUT
// RUN: %{plant}
// INPUT: error: write to argument 0, which is read-only

// REDEFINE: %{tag} = RAW
// RUN: %{plant}
// RAW: error: race on element 1 of shared buffer 0: no barrier separates this write from the read by thread 0 of block 0 (<stdin>:

// REDEFINE: %{tag} = WAW
// RUN: %{plant}
// WAW: error: race on element 0 {{.*}} this write from the write by thread 0

// Only the last reader writes, so the simulator must remember the others.
// REDEFINE: %{tag} = WAR
// RUN: %{plant}
// WAR: error: race on element 0 {{.*}} this write from the read by thread 0 {{.*}} [thread 63

// REDEFINE: %{tag} = BARRIER
// RUN: %{plant}
// BARRIER: error: divergent barrier: thread 63 of block 0 waits at a barrier

// REDEFINE: %{tag} = SHUFFLE
// RUN: %{plant}
// SHUFFLE: error: divergent shuffle: thread 32 of block 0 has exited [thread 63

// RUN: not %{sim} --target=gfx942 < %s 2>&1 | FileCheck %s --check-prefix=WIDTH
// WIDTH: error: shuffle of width 32, expected the warp size 64

// REDEFINE: %{tag} = REMOTE
// RUN: %{plant}
// REMOTE: error: race on element 0 {{.*}} no cluster barrier separates this write from the read by thread 0 of block 0

// REDEFINE: %{tag} = EXITED
// RUN: %{plant}
// EXITED: error: read from block 1, which may have exited

// REDEFINE: %{tag} = AWAIT
// RUN: %{plant}
// AWAIT: error: deadlock: the counter is 0, expected 1

// REDEFINE: %{tag} = COUNTER
// RUN: %{plant}
// COUNTER: error: kernel 'kernel_k' leaves a counter that is not zero

!all = memref<64xf32>
!shared = memref<64xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%in: !all {llvm.readonly}, %out: !all, %counters: memref<1xi32>)
      workgroup(%tile: !shared) kernel attributes {kernel.index_bits = 32} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c63 = arith.constant 63 : index
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %t = gpu.thread_id x
    %neighbour = arith.xori %t, %c1 : index
    %is_last = arith.cmpi eq, %t, %c63 : index

    %x = memref.load %in[%t] : !all
    // PAST> %v = vector.load %in[%t] : !all, vector<4xf32> loc("slice.1"("model.hlo":7:3))
    // ALIGN> %v = vector.load %in[%c2] {alignment = 16} : !all, vector<4xf32>
    // INPUT> memref.store %x, %in[%t] : !all
    // BEFORE> %i = arith.subi %t, %c1 : index
    // BEFORE> memref.store %x, %tile[%i] : !shared
    // WAW> memref.store %x, %tile[%c0] : !shared
    memref.store %x, %tile[%t] : !shared
    // RAW> %early = memref.load %tile[%neighbour] : !shared
    // BARRIER> scf.if %is_last { gpu.barrier }
    gpu.barrier
    // REMOTE> %early = kernel.cluster_load %tile[%t] from %c1 : !shared
    // WAR> %first = memref.load %tile[%c0] : !shared
    // WAR> scf.if %is_last { memref.store %x, %tile[%c0] : !shared }
    kernel.cluster_barrier

    %y = memref.load %tile[%neighbour] : !shared
    %z, %valid = gpu.shuffle xor %y, %one, %width : f32
    // SHUFFLE> scf.if %is_last { %w:2 = gpu.shuffle xor %y, %one, %width : f32 }
    // EXITED> %late = kernel.cluster_load %tile[%t] from %c1 : !shared
    // AWAIT> kernel.await %counters[%c0] reaches %one : memref<1xi32>
    // COUNTER> %old = kernel.signal %counters[%c0] : memref<1xi32>
    memref.store %z, %out[%t] : !all
    gpu.return
  }
}
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = kernel.launch @kernels::@k(%x) grid [2, 1] threads 64 {cluster = 2, counters = 1}
      : (tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}
}
