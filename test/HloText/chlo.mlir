// XLA has no opcodes for these, so its text gets their expansions.
// RUN: hlogpu-opt %s --emit=hlo-text -o %t.hlo
// RUN: hlogpu-run %t.hlo --device=reference | FileCheck %s
// RUN: hlogpu-run %s --device=reference | FileCheck %s

// CHECK: -0.78539816339744{{.*}} 0.46364760900080{{.*}} 1.1902899496825{{.*}} 1.3734007669450
// CHECK: 1.8427007929497{{.*}} 0.47950012218695{{.*}} 0.00040695201744495{{.*}} 1.5374597944280{{.*}}e-12
// CHECK: inf, 0.5723649429246{{.*}} 0.2846828704729{{.*}} 3.1780538303479
func.func @main() -> (tensor<4xf64>, tensor<4xf64>, tensor<4xf64>) {
  %x = stablehlo.constant dense<[-1.0, 0.5, 2.5, 5.0]> : tensor<4xf64>
  %a = chlo.atan %x : tensor<4xf64> -> tensor<4xf64>
  %b = chlo.erfc %x : tensor<4xf64> -> tensor<4xf64>
  %c = chlo.lgamma %x : tensor<4xf64> -> tensor<4xf64>
  return %a, %b, %c : tensor<4xf64>, tensor<4xf64>, tensor<4xf64>
}
