// RUN: hlogpu-opt %s --convert-kernel-to-gpu --split-input-file --verify-diagnostics

func.func @no_loops() -> tensor<4xf32> {
  // expected-error @below {{needs an 'scf.forall' over blocks around one over threads}}
  %y = kernel.dispatch "k"() : () -> tensor<4xf32> {
  ^bb0(%out: memref<4xf32>):
    kernel.yield
  }
  return %y : tensor<4xf32>
}

// -----

func.func @broken_warp() -> tensor<4xf32> {
  // expected-error @below {{has blocks of 48 threads, but sm_90a takes a multiple of 32 up to 1024}}
  %y = kernel.dispatch "k"() : () -> tensor<4xf32> {
  ^bb0(%out: memref<4xf32>):
    scf.forall (%block) in (1) {
      scf.forall (%thread) in (48) {}
    }
    kernel.yield
  }
  return %y : tensor<4xf32>
}

// -----

func.func @large_tile() -> tensor<4xf32> {
  // expected-error @below {{the kernel needs 320000 bytes of shared memory, but sm_90a has 232448}}
  %y = kernel.dispatch "k"() : () -> tensor<4xf32> {
  ^bb0(%out: memref<4xf32>):
    %v = arith.constant dense<1.0> : vector<1xf32>
    scf.forall (%block) in (1) {
      scf.forall (%t) in (32) {
        %w = kernel.exchange %v write %t [0] read %t [0] size 80000 : vector<1xf32> -> vector<1xf32>
      }
    }
    kernel.yield
  }
  return %y : tensor<4xf32>
}
