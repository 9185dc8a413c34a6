// RUN: hlogpu-opt %s --split-input-file --emit=plan | tr -d ' \n"' | sed 's/{name:main/\n&/g' | FileCheck %s

// A chain needs two temporaries, a reshape none, and the result is written in place.
// CHECK: arena_bytes:1024,
// CHECK-NOT: Copy
// CHECK-SAME: modules:
!t = tensor<100xf32>
func.func @main(%x: !t) -> tensor<10x10xf32> {
  %a = kernel.launch @kernels::@k(%x) grid [1, 1] threads 1 : (!t) -> !t
  %b = kernel.launch @kernels::@k(%a) grid [1, 1] threads 1 : (!t) -> !t
  %c = kernel.launch @kernels::@k(%b) grid [1, 1] threads 1 : (!t) -> !t
  %d = kernel.launch @kernels::@k(%c) grid [1, 1] threads 1 : (!t) -> !t
  %y = tensor.expand_shape %d [[0, 1]] output_shape [10, 10] : !t into tensor<10x10xf32>
  return %y : tensor<10x10xf32>
}
gpu.module @kernels { llvm.func @k() { llvm.return } }

// -----

// A donated parameter is updated in place through a loop, and the weights stay where they are.
// CHECK-NEXT: results:[{{[^}]*}}aliased_parameter:0}
// CHECK-SAME: arena_bytes:256,
// CHECK-NOT: Copy
// CHECK-SAME: modules:
!t = tensor<1000xf32>
func.func @main(%x: !t, %weights: !t) -> !t attributes {hlo.aliases = dense<[[0, 0]]> : tensor<1x2xi64>} {
  %y:2 = scf.while (%a = %x, %w = %weights) : (!t, !t) -> (!t, !t) {
    %more = kernel.launch @kernels::@k(%a) grid [1, 1] threads 1 : (!t) -> tensor<i1>
    %bit = tensor.extract %more[] : tensor<i1>
    scf.condition(%bit) %a, %w : !t, !t
  } do {
  ^bb0(%a: !t, %w: !t):
    %b = kernel.launch @kernels::@k(%w) into (%a : !t) grid [1, 1] threads 1 : (!t) -> !t
    scf.yield %b, %w : !t, !t
  }
  return %y#0 : !t
}
gpu.module @kernels { llvm.func @k() { llvm.return } }

// -----

// A kernel that reads the parameter cannot write over it, so the donation is declined.
// CHECK-NEXT: results:[{{[^}]*}}aliased_parameter:-1}
// CHECK-NOT: Copy
// CHECK-SAME: modules:
!t = tensor<1000xf32>
func.func @main(%x: !t) -> !t attributes {hlo.aliases = dense<[[0, 0]]> : tensor<1x2xi64>} {
  %y = kernel.launch @kernels::@k(%x) grid [1, 1] threads 1 : (!t) -> !t
  return %y : !t
}
gpu.module @kernels { llvm.func @k() { llvm.return } }

// -----

// CHECK-NEXT: element_type:u16,dims:[2,3],minor_to_major:[0,1],bounded_dims:[],bytes:12,
// CHECK-SAME: constants:[{bytes:3,data:[1,0,1]},{bytes:400,data:[7,0,0,0]},{bytes:1,data:[1]}]
// CHECK-SAME: assertions:[{predicate:{{[0-9]+}},message:holds,
func.func @main(%x: tensor<3x2xi16> {hlogpu.logical = tensor<2x3xui16, #hlo.encoding<layout = [0, 1]>>})
    -> (tensor<3xi1>, tensor<100xi32>, tensor<i1> {hlogpu.assertion = "holds"}) {
  %flags = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %sevens = arith.constant dense<7> : tensor<100xi32>
  %true = arith.constant dense<true> : tensor<i1>
  return %flags, %sevens, %true : tensor<3xi1>, tensor<100xi32>, tensor<i1>
}
