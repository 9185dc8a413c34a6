// RUN: hlogpu-opt %s --convert-tile-to-scf --split-input-file --verify-diagnostics

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      // expected-error @below {{may hold two inner products}}
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        %b = tile.product 8 : f32 {
        ^bb0(%kb: index):
          kernel.yield %v, %v : f32, f32
        }
        %c = tile.product 8 : f32 {
        ^bb0(%kc: index):
          kernel.yield %v, %v : f32, f32
        }
        %d = tile.product 8 : f32 {
        ^bb0(%kd: index):
          kernel.yield %v, %v : f32, f32
        }
        kernel.yield %v, %v : f32, f32
      }
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        // expected-error @below {{which hold none}}
        %b = tile.product 8 : f32 {
        ^bb0(%kb: index):
          %c = tile.product 8 : f32 {
          ^bb0(%kc: index):
            kernel.yield %v, %v : f32, f32
          }
          kernel.yield %v, %v : f32, f32
        }
        kernel.yield %v, %v : f32, f32
      }
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      // expected-error @below {{holds a store, so it needs an inner product}}
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        %at = tile.index %i : i64
        tile.store %v to %out[%at] for (%i) : f32 to memref<64xf32>
        kernel.yield %v, %v : f32, f32
      }
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      %h = arith.truncf %v : f32 to f16
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        // expected-error @below {{have factors like the outer product's}}
        %b = tile.product 8 : f32 {
        ^bb0(%kb: index):
          kernel.yield %h, %h : f16, f16
        }
        kernel.yield %v, %v : f32, f32
      }
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        %b = tile.product 8 : f32 {
        ^bb0(%kb: index):
          kernel.yield %v, %v : f32, f32
        }
        kernel.yield %v, %v : f32, f32
      }
      // expected-error @below {{or a chain that yields three values}}
      %t = tile.total of %a : f32
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = tile.kernel "main"(%x) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in: memref<64xf32>, %out: memref<64xf32>):
    tile.part [1, 64, 64] #kernel.tiling<unit = fma, rows = 16, columns = 16, depth = 16> {
    ^bb0(%batch: index, %i: index, %j: index):
      %v = tile.load %in[%i] : memref<64xf32> -> f32
      %a = tile.product 8 : f32 {
      ^bb0(%ka: index):
        kernel.yield %v, %v : f32, f32
      }
      // expected-error @below {{needs an attention}}
      %m = tile.maximum of %a : f32
    }
  }
  return %y : tensor<64xf32>
}
