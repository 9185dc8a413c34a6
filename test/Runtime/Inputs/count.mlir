// Counts x up to 5, and doubles it if it was below 5 at the start. The mock driver knows kernels
// with these names and meanings, so this runs there as well as on real devices.
!cell = memref<1xi32>
!int = tensor<i32>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @add(%a: !cell, %b: !cell, %sum: !cell) kernel {
    %c0 = arith.constant 0 : index
    %x = memref.load %a[%c0] : !cell
    %y = memref.load %b[%c0] : !cell
    %z = arith.addi %x, %y : i32
    memref.store %z, %sum[%c0] : !cell
    gpu.return
  }
  gpu.func @is_below_five(%a: !cell, %out: memref<1xi8>) kernel {
    %c0 = arith.constant 0 : index
    %five = arith.constant 5 : i32
    %x = memref.load %a[%c0] : !cell
    %below = arith.cmpi slt, %x, %five : i32
    %byte = arith.extui %below : i1 to i8
    memref.store %byte, %out[%c0] : memref<1xi8>
    gpu.return
  }
}
func.func @main(%x: !int) -> !int {
  %one = arith.constant dense<1> : !int
  %counted = scf.while (%i = %x) : (!int) -> !int {
    %test = kernel.launch @kernels::@is_below_five(%i) grid [1, 1] threads 1 : (!int) -> tensor<i1>
    %more = tensor.extract %test[] : tensor<i1>
    scf.condition(%more) %i : !int
  } do {
  ^bb0(%i: !int):
    %next = kernel.launch @kernels::@add(%i, %one) grid [1, 1] threads 1
        : (!int, !int) -> !int loc("next"("count.hlo":9:3))
    scf.yield %next : !int
  }
  %test = kernel.launch @kernels::@is_below_five(%x) grid [1, 1] threads 1 : (!int) -> tensor<i1>
  %was_below = tensor.extract %test[] : tensor<i1>
  %y = scf.if %was_below -> !int {
    %twice = kernel.launch @kernels::@add(%counted, %counted) grid [1, 1] threads 1 : (!int, !int) -> !int
    scf.yield %twice : !int
  } else {
    scf.yield %counted : !int
  }
  return %y : !int
}
}
