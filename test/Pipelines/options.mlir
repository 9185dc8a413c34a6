// RUN: hlogpu-opt %s --emit=hlo | FileCheck %s --check-prefix=FOLDED
// RUN: hlogpu-opt %s --emit=hlo --disable-passes=layout-assignment | FileCheck %s --check-prefix=FOLDED
// RUN: hlogpu-opt %s --emit=hlo --disable-passes=all | FileCheck %s --check-prefix=KEPT
// RUN: hlogpu-opt %s --emit=hlo --disable-passes=hlo-simplify,constant_folding | FileCheck %s --check-prefix=KEPT
// FOLDED: dense<[1, 4]>
// KEPT: hlo.multiply

// RUN: hlogpu-opt %s --pass-pipeline='builtin.module(hlogpu-pipeline{target=gfx942 ftz})' \
// RUN:   -o %t.mlir --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=DUMP
// DUMP: convert-kernels-to-rocdl{ftz=true target=gfx942}

// RUN: rm -f %t
// RUN: not hlogpu-opt %s --emit=gpu --disable-passes=nothing -o %t 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: not hlogpu-opt %s --emit=gpu --disable-passes=hlo-inline -o %t 2>&1 | FileCheck %s --check-prefix=NEEDED
// RUN: not hlogpu-opt %t.mlir --emit=ptx -o %t 2>&1 | FileCheck %s --check-prefix=PINNED
// RUN: not test -e %t
// UNKNOWN: error: cannot disable the unknown pass 'nothing'; choose from {{.*}}hlo-simplify{{.*}}, or all
// NEEDED: error: cannot disable the required pass 'hlo-inline'; choose from
// PINNED: error: the program was lowered for gfx942, but the target is sm_90a

func.func @main() -> tensor<2xi32> {
  %a = hlo.constant dense<[1, 2]> : tensor<2xi32>
  %b = hlo.multiply %a, %a : tensor<2xi32>
  return %b : tensor<2xi32>
}
