// UNSUPPORTED: sanitizers
// DEFINE: %{opt} = mlir-opt --load-dialect-plugin=%build/lib/HloGpuPlugin.so \
// DEFINE:                   --load-pass-plugin=%build/lib/HloGpuPlugin.so --split-input-file %s
// RUN: %{opt} --pass-pipeline='builtin.module(cse)' | FileCheck %s --check-prefix=CSE
// RUN: %{opt} --pass-pipeline='builtin.module(hlogpu-pipeline{target=sm_80})' | FileCheck %s
// RUN: %{opt} --pass-pipeline='builtin.module(hlogpu-pipeline,hlogpu-to-binary)' | FileCheck %s --check-prefix=PTX
// RUN: %{opt} --pass-pipeline='builtin.module(hlogpu-pipeline{target=sm_80},nvvm-attach-target{chip=sm_80},gpu-module-to-binary{format=isa})' \
// RUN:   | FileCheck %s --check-prefix=PTX
// PTX-COUNT-2: gpu.binary @kernels {{.*}}.visible .entry

// Upstream's passes understand our ops.
// CSE: %[[SINE:.*]] = hlo.sine
// CSE-NEXT: hlo.add %[[SINE]], %[[SINE]]

// CHECK: llvm.func {{.*}}nvvm.kernel
func.func @main(%x: tensor<1024xf32>) -> tensor<1024xf32> {
  %a = hlo.sine %x : tensor<1024xf32>
  %b = hlo.sine %x : tensor<1024xf32>
  %sum = hlo.add %a, %b : tensor<1024xf32>
  return %sum : tensor<1024xf32>
}

// -----

// Plain linalg, which never was HLO.
// CHECK: {{^// -+$}}
// CHECK: llvm.func {{.*}}nvvm.kernel
#same = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
func.func @main(%x: tensor<64x96xf32>) -> tensor<96x64xf32> {
  %empty = tensor.empty() : tensor<96x64xf32>
  %y = linalg.generic {indexing_maps = [#swapped, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<64x96xf32>) outs(%empty : tensor<96x64xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  } -> tensor<96x64xf32>
  return %y : tensor<96x64xf32>
}
