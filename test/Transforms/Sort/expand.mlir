// RUN: hlogpu-opt %s --hlogpu-expand-sorts | FileCheck %s --implicit-check-not=kernel.sort

// An integer is its own key, so no position is carried.
// CHECK-LABEL: @keys_only
// CHECK: kernel.short_sort %{{.*}} needed 100 : (tensor<4x100xi32>)
// CHECK-NOT: tensor.extract
func.func @keys_only(%x: tensor<4x100xi16>) -> tensor<4x100xi16> {
  %0 = kernel.sort %x : (tensor<4x100xi16>) -> tensor<4x100xi16> {
  ^bb0(%a: i16, %b: i16):
    %less = arith.cmpi sgt, %a, %b : i16
    kernel.yield %less : i1
  }
  return %0 : tensor<4x100xi16>
}

// A key and its position share a word, and the other operand is read at that position.
// CHECK-LABEL: @packed
// CHECK: kernel.short_sort %{{.*}} needed 100 : (tensor<4x100xi32>)
// CHECK: tensor.extract %arg1
func.func @packed(%x: tensor<4x100xf16>, %y: tensor<4x100xf64>) -> tensor<4x100xf64> {
  %0:2 = kernel.sort %x, %y
      : (tensor<4x100xf16>, tensor<4x100xf64>) -> (tensor<4x100xf16>, tensor<4x100xf64>) {
  ^bb0(%a: f16, %c: f64, %b: f16, %d: f64):
    %p = math.absf %a : f16
    %q = math.absf %b : f16
    %less = arith.cmpf olt, %p, %q : f16
    kernel.yield %less : i1
  }
  return %0#1 : tensor<4x100xf64>
}

// The sides differ, so there is no key: the comparator itself runs in the network.
// CHECK-LABEL: @no_key
// CHECK: kernel.short_sort %{{.*}} : (tensor<1x9xi8>, tensor<1x9xi32>)
// CHECK: arith.addi
// CHECK: kernel.yield
func.func @no_key(%x: tensor<9xi8>) -> tensor<9xi8> {
  %0 = kernel.sort %x : (tensor<9xi8>) -> tensor<9xi8> {
  ^bb0(%a: i8, %b: i8):
    %one = arith.constant 1 : i8
    %next = arith.addi %b, %one : i8
    %less = arith.cmpi slt, %a, %next : i8
    kernel.yield %less : i1
  }
  return %0 : tensor<9xi8>
}

// Many rows of a few tiles are faster merged than sorted by radix.
// CHECK-LABEL: @long
// CHECK: kernel.short_sort %{{.*}} needed 8192 : (tensor<3000x8192xi32>)
// CHECK-COUNT-2: kernel.short_sort bitonic
// CHECK-NOT: kernel.short_sort
func.func @long(%x: tensor<1000x20000xi32>) -> tensor<1000x20000xi32> {
  %0 = kernel.sort %x : (tensor<1000x20000xi32>) -> tensor<1000x20000xi32> {
  ^bb0(%a: i32, %b: i32):
    %less = arith.cmpi slt, %a, %b : i32
    kernel.yield %less : i1
  }
  return %0 : tensor<1000x20000xi32>
}

// CHECK-LABEL: @few
// CHECK-COUNT-2: "reduction"
// CHECK-NOT: kernel.short_sort
func.func @few(%x: tensor<8x64xi32>) -> tensor<8x2xi32> {
  %0 = kernel.sort %x : (tensor<8x64xi32>) -> tensor<8x2xi32> {
  ^bb0(%a: i32, %b: i32):
    %less = arith.cmpi slt, %a, %b : i32
    kernel.yield %less : i1
  }
  return %0 : tensor<8x2xi32>
}

// The least keys of 2048 groups, then the 32 keys of each of the 20 best.
// CHECK-LABEL: @groups
// CHECK: "reduction"{{.*}} tensor<2x2048x32xi32>
// CHECK: kernel.short_sort %{{.*}} needed 20 : (tensor<2x2048xi64>)
// CHECK: kernel.short_sort %{{.*}} needed 20 : (tensor<2x640xi64>)
func.func @groups(%x: tensor<2x65536xi32>) -> tensor<2x20xi32> {
  %0 = kernel.sort %x : (tensor<2x65536xi32>) -> tensor<2x20xi32> {
  ^bb0(%a: i32, %b: i32):
    %less = arith.cmpi slt, %a, %b : i32
    kernel.yield %less : i1
  }
  return %0 : tensor<2x20xi32>
}
