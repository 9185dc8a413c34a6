// A program's own checks decide the exit status.

// RUN: each-device hlogpu-run %s --disable-passes=hlo-constant-folding
// RUN: hlogpu-run %s --device=reference
// RUN: sed 's/-2\.0/-2.5/' %s > %t.mlir
// RUN: not hlogpu-run %t.mlir --device=reference 2>&1 | FileCheck %s
// RUN: not hlogpu-run %t.mlir --device=sim --disable-passes=hlo-constant-folding 2>&1 | FileCheck %s
// RUN: not hlogpu-run %t.mlir --device=cpu 2>&1 | FileCheck %s

func.func @main() {
  %x = hlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %expected = hlo.constant dense<[-1.0, -2.0]> : tensor<2xf32>
  %found = hlo.negate %x : tensor<2xf32>
  // CHECK: .mlir:[[@LINE+1]]:3: error: check.expect_eq failed
  hlo.custom_call @check.expect_eq(%found, %expected) {has_side_effect = true}
      : (tensor<2xf32>, tensor<2xf32>) -> ()
  return
}
