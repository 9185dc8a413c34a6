// Upstream's passes, in stock mlir-opt, work on our ops.
// UNSUPPORTED: sanitizers
// DEFINE: %{opt} = mlir-opt --load-dialect-plugin=%build/lib/HloGpuPlugin.so
// RUN: split-file %s %t

// RUN: %{opt} %t/hlo.mlir --inline --cse --canonicalize | FileCheck %s --check-prefix=HLO
// HLO:      func @main
// HLO-NEXT:   %[[SINE:.*]] = hlo.sine
// HLO-NEXT:   hlo.custom_call @effect
// HLO-NEXT:   hlo.custom_call @effect
// HLO-NEXT:   %[[SUM:.*]] = hlo.add %[[SINE]], %[[SINE]]
// HLO-NEXT:   return %[[SUM]]
// HLO-NOT:  func

// RUN: %{opt} %t/kernel.mlir --inline --transform-interpreter | FileCheck %s --check-prefix=TILE
// TILE:      func @main
// TILE:        scf.for
// TILE:          kernel.scan {{.*}} (tensor<2x8xi32>) -> tensor<2x8xi32>
// TILE:        scf.for
// TILE:          kernel.sort {{.*}} (tensor<2x8xi32>) -> tensor<2x3xi32>

// The scan works on a copy, as the sort still needs its operand.
// RUN: %{opt} %t/kernel.mlir --inline --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   | FileCheck %s --check-prefix=BUFFER --implicit-check-not=tensor --implicit-check-not=' kernel.'
// BUFFER:   func @main(%[[X:.*]]: memref
// BUFFER:     memref.copy %[[X]], %[[COPY:.*]] :
// BUFFER:     memref.store {{.*}}, %[[COPY]]
// BUFFER:     memref.load %[[X]]

//--- hlo.mlir
func.func private @inner(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = hlo.sine %x : tensor<4xf32>
  hlo.custom_call @effect() {has_side_effect = true} : () -> ()
  %unused = hlo.custom_call @pure(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = call @inner(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %b = call @inner(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %sum = hlo.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}

//--- kernel.mlir
module attributes {transform.with_named_sequence} {
  func.func private @sums(%x: tensor<4x8xi32>) -> tensor<4x8xi32> {
    %sums = kernel.scan %x dimension 1 : (tensor<4x8xi32>) -> tensor<4x8xi32> {
    ^bb0(%a: i32, %b: i32):
      %sum = arith.addi %a, %b : i32
      kernel.yield %sum : i32
    }
    return %sums : tensor<4x8xi32>
  }
  func.func @main(%x: tensor<4x8xi32>) -> (tensor<4x8xi32>, tensor<4x3xi32>) {
    %sums = call @sums(%x) : (tensor<4x8xi32>) -> tensor<4x8xi32>
    %least = kernel.sort %x : (tensor<4x8xi32>) -> tensor<4x3xi32> {
    ^bb0(%a: i32, %b: i32):
      %less = arith.cmpi slt, %a, %b : i32
      kernel.yield %less : i1
    }
    return %sums, %least : tensor<4x8xi32>, tensor<4x3xi32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %ops = transform.structured.match interface{TilingInterface} in %root
        : (!transform.any_op) -> !transform.any_op
    %tiled, %loops = transform.structured.tile_using_for %ops tile_sizes [2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
