// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics

func.func @odd_group(%x: f32) {
  // expected-error @below {{has 24 threads at stride 1, expected powers of two}}
  %sum = kernel.reduce %x threads 24 stride 1 : f32 {
  ^bb0(%a: f32, %b: f32):
    kernel.yield %a : f32
  }
  return
}

// -----

func.func @wrong_combiner(%x: vector<2xf32>) {
  // expected-error @below {{has a region that takes ('f32'), expected ('f32', 'f32')}}
  %before, %all = kernel.prefix %x threads 32 stride 1 : vector<2xf32> {
  ^bb0(%a: f32):
    kernel.yield %a : f32
  }
  return
}

// -----

func.func @missing_offset(%x: vector<2xf32>, %i: index) {
  // expected-error @below {{has 1 and 2 offsets, expected 2 and 2}}
  %y = kernel.exchange %x write %i [0] read %i [0, 1] size 8 : vector<2xf32> -> vector<2xf32>
  return
}

// -----

// expected-error @below {{'threads' and 'cluster' must be powers of two, but are 48 and 1}}
#split = #kernel.split<threads = 48>

// -----

func.func @missing_kernel() -> tensor<4xf32> {
  // expected-error @below {{names @kernels::@absent, which does not exist}}
  %y = kernel.launch @kernels::@absent() grid [1, 1] threads 32 : () -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @mixed_buffers(%x: memref<4xf32>, %y: memref<4xi32>, %i: index) {
  // expected-error @below {{has a buffer of 'memref<4xi32>', which is no 'memref<?xf32>'}}
  %z = kernel.pick [%x, %y][%i] : memref<4xf32>, memref<4xi32> -> memref<?xf32>
  return
}
