// RUN: hlogpu-opt %s --split-input-file --emit=plan --verify-diagnostics

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{but @kernels::@k takes}}
  %y = kernel.launch @kernels::@k(%x) grid [1, 1] threads 1 : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
gpu.module @kernels { gpu.func @k(%y: memref<4xf32>) kernel { gpu.return } }

// -----

func.func @main() -> tensor<4xf32> {
  // expected-error @+1 {{starts 64 threads, but @kernels::@k is written for 32}}
  %y = kernel.launch @kernels::@k() grid [1, 1] threads 64 : () -> tensor<4xf32>
  return %y : tensor<4xf32>
}
gpu.module @kernels {
  gpu.func @k(%y: memref<4xf32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} { gpu.return }
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{cannot run 'arith.negf' outside a kernel}}
  %y = arith.negf %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
gpu.module @kernels {}

// -----

// expected-error @+1 {{has 16 bytes, but stands for 'tensor<4xf64>' with 32}}
func.func @main(%x: tensor<4xf32> {hlogpu.logical = tensor<4xf64>}) { return }
gpu.module @kernels {}
