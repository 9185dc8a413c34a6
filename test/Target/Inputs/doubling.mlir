// Multiplies x by the constant [2, 3, 2, 3], in bf16, until x[0] has reached a limit. Returns the
// sine of that if `choice` is 0, else x as it is. Fails unless the limit is positive.

!x = tensor<4xf32>
!buffer = memref<4xf32>

func.func @main(%x: !x, %limit: tensor<f32>, %choice: tensor<i32>)
    -> (!x, tensor<i1> {hlogpu.assertion = "the \"limit\" is positive"}) {
  %factors = arith.constant dense<[2.0, 3.0, 2.0, 3.0]> : !x
  %zeros = arith.constant dense<0.0> : !x
  %grown = scf.while (%a = %x) : (!x) -> !x {
    %more = kernel.launch @kernels::@less(%a, %limit) grid [1, 1] threads 1 : (!x, tensor<f32>) -> tensor<i1>
    %bit = tensor.extract %more[] : tensor<i1>
    scf.condition(%bit) %a : !x
  } do {
  ^body(%a: !x):
    %b = kernel.launch @kernels::@multiply(%a, %factors) grid [4, 1] threads 1 : (!x, !x) -> !x
    scf.yield %b : !x
  }
  %number = tensor.extract %choice[] : tensor<i32>
  %case = arith.index_cast %number : i32 to index
  %y = scf.index_switch %case -> !x
  case 0 {
    %sine = kernel.launch @kernels::@sinf(%grown) grid [1, 1] threads 1 : (!x) -> !x
    scf.yield %sine : !x
  }
  default {
    scf.yield %grown : !x
  }
  %fine = kernel.launch @kernels::@less(%zeros, %limit) grid [1, 1] threads 1 : (!x, tensor<f32>) -> tensor<i1>
  return %y, %fine : !x, tensor<i1>
}

gpu.module @kernels {
  gpu.func @less(%x: !buffer, %limit: memref<1xf32>, %y: memref<1xi8>) kernel {
    %c0 = arith.constant 0 : index
    %a = memref.load %x[%c0] : !buffer
    %b = memref.load %limit[%c0] : memref<1xf32>
    %less = arith.cmpf olt, %a, %b : f32
    %byte = arith.extui %less : i1 to i8
    memref.store %byte, %y[%c0] : memref<1xi8>
    gpu.return
  }
  gpu.func @multiply(%x: !buffer, %factors: !buffer, %y: !buffer) kernel {
    %i = gpu.block_id x
    %a = memref.load %x[%i] : !buffer
    %b = memref.load %factors[%i] : !buffer
    %narrowA = arith.truncf %a : f32 to bf16
    %narrowB = arith.truncf %b : f32 to bf16
    %product = arith.mulf %narrowA, %narrowB : bf16
    %wide = arith.extf %product : bf16 to f32
    memref.store %wide, %y[%i] : !buffer
    gpu.return
  }
  // The name must not hide the C library's function.
  gpu.func @sinf(%x: !buffer, %y: !buffer) kernel {
    %c0 = arith.constant 0 : index
    %a = vector.load %x[%c0] {alignment = 16} : !buffer, vector<4xf32>
    %sine = math.sin %a : vector<4xf32>
    vector.store %sine, %y[%c0] {alignment = 16} : !buffer, vector<4xf32>
    gpu.return
  }
}
