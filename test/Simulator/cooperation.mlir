// Kernels that are right, and that the simulator must run without complaint.

// RUN: split-file %s %t
// RUN: hlogpu-run %t/shuffle.mlir --device=sim --target=gfx942 | FileCheck %s --check-prefix=WIDE
// RUN: sed 's/constant 64 : i32/constant 32 : i32/' %t/shuffle.mlir \
// RUN:   | hlogpu-run - --device=sim --target=sm_90a | FileCheck %s --check-prefix=NARROW
// RUN: hlogpu-run %t/shared.mlir --device=sim | FileCheck %s --check-prefix=SHARED
// RUN: hlogpu-run %t/cluster.mlir --device=sim | FileCheck %s --check-prefix=CLUSTER
// RUN: hlogpu-run %t/poison.mlir --device=sim | FileCheck %s --check-prefix=POISON
// RUN: %if gpu %{ hlogpu-run %t/shared.mlir --device=cuda | FileCheck %s --check-prefix=SHARED %}
// RUN: %if gpu %{ hlogpu-run %t/cluster.mlir --device=cuda | FileCheck %s --check-prefix=CLUSTER %}

// Each thread gets the number of its warp's first thread, and that of the lane below it.
// WIDE: s32[128] {{.*}} min 0, max 64, mean 32
// NARROW: s32[128] {{.*}} min 0, max 96, mean 48
// NARROW-NEXT: s32[128] {-7, 0, 1, 2,
//--- shuffle.mlir
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%first: memref<128xi32>, %below: memref<128xi32>) kernel {
    %width = arith.constant 64 : i32
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %none = arith.constant -7 : i32
    %t = gpu.thread_id x
    %id = arith.index_cast %t : index to i32
    %a, %always = gpu.shuffle idx %id, %zero, %width : i32
    %b, %valid = gpu.shuffle up %id, %one, %width : i32
    %c = arith.select %valid, %b, %none : i32
    memref.store %a, %first[%t] : memref<128xi32>
    memref.store %c, %below[%t] : memref<128xi32>
    gpu.return
  }
}
func.func @main() -> (tensor<128xi32>, tensor<128xi32>) {
  %a, %b = kernel.launch @kernels::@k() grid [1, 1] threads 128 : () -> (tensor<128xi32>, tensor<128xi32>)
  return %a, %b : tensor<128xi32>, tensor<128xi32>
}
}

// Atomics on one cell do not race, and a barrier orders them with the write and the reads.
// SHARED: s32[4] {2016, 2017, 2018, 2019}
//--- shared.mlir
!shared = memref<1xi32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%out: memref<4xi32>) workgroup(%sum: !shared) kernel attributes {kernel.index_bits = 32} {
    %c0 = arith.constant 0 : index
    %c2 = arith.constant 2 : index
    %t = gpu.thread_id x
    %x = gpu.block_id x
    %y = gpu.block_id y
    %row = arith.muli %y, %c2 : index
    %block = arith.addi %row, %x : index
    %leads = arith.cmpi eq, %t, %c0 : index
    scf.if %leads {
      %start = arith.index_cast %block : index to i32
      memref.store %start, %sum[%c0] : !shared
    }
    gpu.barrier
    %id = arith.index_cast %t : index to i32
    %old = memref.atomic_rmw addi %id, %sum[%c0] : (i32, !shared) -> i32
    gpu.barrier
    %total = memref.load %sum[%c0] : !shared
    scf.if %leads {
      memref.store %total, %out[%block] : memref<4xi32>
    }
    gpu.return
  }
}
func.func @main() -> tensor<4xi32> {
  %a = kernel.launch @kernels::@k() grid [2, 2] threads 64 : () -> tensor<4xi32>
  return %a : tensor<4xi32>
}
}

// Each block reads the number of the other one in its cluster.
// CLUSTER: f32[4] {1, 0, 3, 2}

// RUN: hlogpu-opt %t/cluster.mlir --emit=ptx | FileCheck %s --check-prefix=PTX
// RUN: %if ptxas %{ hlogpu-opt %t/cluster.mlir --emit=cubin -o %t/cluster.cubin %}
// PTX: st.shared
// PTX: fence.release.sync_restrict::shared::cta.cluster;
// PTX-NEXT: barrier.cluster.arrive.relaxed;
// PTX-NEXT: barrier.cluster.wait;
// PTX: mapa.shared::cluster
// PTX: ld.shared::cluster
// PTX: barrier.cluster.arrive.relaxed;
//--- cluster.mlir
!shared = memref<1xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%out: memref<4xf32>) workgroup(%mine: !shared) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %block = gpu.block_id x
    %number = arith.index_cast %block : index to i32
    %real = arith.sitofp %number : i32 to f32
    memref.store %real, %mine[%c0] : !shared
    kernel.cluster_barrier
    %rank = arith.andi %block, %c1 : index
    %other = arith.xori %rank, %c1 : index
    %theirs = kernel.cluster_load %mine[%c0] from %other : !shared
    memref.store %theirs, %out[%block] : memref<4xf32>
    kernel.cluster_barrier
    gpu.return
  }
}
func.func @main() -> tensor<4xf32> {
  %a = kernel.launch @kernels::@k() grid [4, 1] threads 1 {cluster = 2} : () -> tensor<4xf32>
  return %a : tensor<4xf32>
}
}

// Shared memory, the arena and results all start as NaN.
// POISON: f32[4] {-nan, -nan, 1, -nan}
//--- poison.mlir
!shared = memref<1xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%out: memref<4xf32>, %scratch: memref<1xf32>) workgroup(%cell: !shared) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %one = arith.constant 1.0 : f32
    %a = memref.load %cell[%c0] : !shared
    %b = memref.load %scratch[%c0] : memref<1xf32>
    memref.store %a, %out[%c0] : memref<4xf32>
    memref.store %b, %out[%c1] : memref<4xf32>
    memref.store %one, %out[%c2] : memref<4xf32>
    gpu.return
  }
}
func.func @main() -> tensor<4xf32> {
  %a, %b = kernel.launch @kernels::@k() grid [1, 1] threads 1 : () -> (tensor<4xf32>, tensor<1xf32>)
  return %a : tensor<4xf32>
}
}
