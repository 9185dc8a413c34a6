// RUN: hlogpu-opt %s --convert-tile-to-scf --split-input-file --verify-diagnostics

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    // expected-error @below {{must have 2 extents}}
    tile.part [64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    // expected-error @below {{must follow an earlier part}}
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> attributes {follows = 0} {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      // expected-error @below {{has no meaning in this part}}
      %k = arith.addi %i, %j : index
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = arith.constant 0 : i64
      // expected-error @below {{must take its offset from a 'tile.index'}}
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      // expected-error @below {{is a scatter, so it needs a guard}}
      tile.store %w to %out0[%at] for (%i, %j) {atomic} : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  // expected-error @below {{a store must name each axis that it depends on}}
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  // expected-error @below {{a staged store must give each thread one run}}
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) {staged} : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<64xf32>) -> (tensor<64xf32>) {
  // expected-error @below {{a block has 16 threads}}
  %y = tile.kernel "main"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 16>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// -----

func.func @main(%x0: tensor<8xf32>) -> (tensor<8xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<8xf32>) -> (tensor<8xf32>) {
  ^bb0(%in0: memref<8xf32>, %out0: memref<8xf32>):
    tile.part [1, 8] #kernel.schedule<outer = <>, inner = <threads = 8>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<8xf32> -> f32
      %at = tile.index %j : i64
      // expected-error @below {{must name the inner axis of a part that runs a loop}}
      %w = tile.shuffle %v at %at along %j : f32
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<8xf32>
    }
  }
  return %y : tensor<8xf32>
}
