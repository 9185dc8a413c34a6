// RUN: hlogpu-opt %s --emit=hlo | FileCheck %s --check-prefix=ON
// RUN: hlogpu-opt %s --hlogpu-pipeline=target=gfx942 | FileCheck %s --check-prefix=ON
// RUN: hlogpu-opt %s --emit=hlo --disable-passes=all | FileCheck %s --check-prefix=OFF
// RUN: hlogpu-opt %s --pass-pipeline='builtin.module(hlogpu-pipeline{ftz})' \
// RUN:   -o /dev/null --dump-pass-pipeline 2>&1 | FileCheck %s --check-prefix=DUMP
// ON: return %[[ONE:.*]], %[[ONE]] :
// OFF-COUNT-2: arith.constant
// DUMP: hlogpu-lower-to-level{level=

// RUN: rm -f %t
// RUN: not hlogpu-opt %s --emit=gpu --disable-passes=nothing -o %t 2>&1 | FileCheck %s --check-prefix=PASS
// RUN: not hlogpu-opt %s --emit=gpu --target=sm_1 -o %t 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not hlogpu-opt %t.missing --emit=gpu -o %t 2>&1 | FileCheck %s --check-prefix=FILE
// RUN: not test -e %t
// PASS: error: cannot disable the unknown pass 'nothing'; choose from {{.*}}cse{{.*}}, or all
// TARGET: error: unknown target 'sm_1'; choose from sm_80
// FILE: error: cannot open input file

func.func @main() -> (tensor<2xf32>, tensor<2xf32>) {
  %a = arith.constant dense<1.0> : tensor<2xf32>
  %b = arith.constant dense<1.0> : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}
