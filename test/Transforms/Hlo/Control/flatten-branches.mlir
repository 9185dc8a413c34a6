// RUN: hlogpu-opt %s --hlo-flatten-branches | FileCheck %s
// RUN: each-device hlogpu-run %s --check

// CHECK-LABEL: func @main
// CHECK-NOT: hlo.case
// CHECK-COUNT-2: hlo.select
// CHECK: "hlo.if"
// CHECK: "hlo.if"
// CHECK: hlo.while
// CHECK-NOT: hlo.case
// CHECK: hlo.abs
func.func @main(%x: tensor<8xi32>, %large: tensor<20000xf32>, %p: tensor<i1>)
    -> (tensor<8xi32>, tensor<20000xf32>, tensor<20000xf32>, tensor<i1>, tensor<20000xf32>) {
  %one = hlo.constant dense<1> : tensor<i32>
  // Not a constant, but always 1.
  %bit = hlo.convert %p : (tensor<i1>) -> tensor<i32>
  %index = hlo.or %bit, %one : tensor<i32>
  %small:2 = "hlo.case"(%index) ({
    hlo.return %x, %large : tensor<8xi32>, tensor<20000xf32>
  }, {
    %twice = hlo.add %x, %x : tensor<8xi32>
    hlo.return %twice, %large : tensor<8xi32>, tensor<20000xf32>
  }, {
    %negated = hlo.negate %x : tensor<8xi32>
    hlo.return %negated, %large : tensor<8xi32>, tensor<20000xf32>
  }) : (tensor<i32>) -> (tensor<8xi32>, tensor<20000xf32>)

  %costly = "hlo.if"(%p) ({
    %negated = hlo.negate %large : tensor<20000xf32>
    hlo.return %negated : tensor<20000xf32>
  }, {
    hlo.return %large : tensor<20000xf32>
  }) : (tensor<i1>) -> tensor<20000xf32>

  // This loop would never end where its branch is not taken.
  %guarded = "hlo.if"(%p) ({
    %never = hlo.not %p : tensor<i1>
    %end = hlo.while(%going = %never) : tensor<i1> cond {
      hlo.return %going : tensor<i1>
    } do {
      hlo.return %going : tensor<i1>
    }
    hlo.return %end : tensor<i1>
  }, {
    hlo.return %p : tensor<i1>
  }) : (tensor<i1>) -> tensor<i1>

  // A constant that names no branch takes the last one, however large that is.
  %outside = hlo.constant dense<-1> : tensor<i32>
  %known = "hlo.case"(%outside) ({
    hlo.return %large : tensor<20000xf32>
  }, {
    %size = hlo.abs %large : tensor<20000xf32>
    hlo.return %size : tensor<20000xf32>
  }) : (tensor<i32>) -> tensor<20000xf32>
  return %small#0, %small#1, %costly, %guarded, %known
      : tensor<8xi32>, tensor<20000xf32>, tensor<20000xf32>, tensor<i1>, tensor<20000xf32>
}
