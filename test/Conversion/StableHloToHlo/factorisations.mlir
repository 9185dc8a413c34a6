// On a GPU, small factorisations are ours and large ones stay with the host.
// RUN: hlogpu-opt %s --hlogpu-outline-pieces=key=k | FileCheck %s

// On a single NVIDIA GPU we call the libraries ourselves.
// RUN: sed 's/^module/& attributes {hlogpu.platform = "cuda"}/' %s | hlogpu-opt --hlogpu-outline-pieces=key=k | FileCheck %s --check-prefix=OURS
// RUN: sed 's/^module/& attributes {hlogpu.platform = "cuda", mhlo.num_replicas = 2}/' %s | hlogpu-opt --hlogpu-outline-pieces=key=k | FileCheck %s
// OURS-LABEL: func.func @main
// OURS-NOT: hlo.cholesky
// OURS: return

// CHECK-LABEL: func.func @main
// CHECK-NOT: hlo.cholesky {{.*}}64x64
// CHECK: hlo.cholesky {{.*}}65x65
// CHECK-LABEL: func.func
// CHECK: hlo.cholesky {{.*}}64x64
module {
func.func @main(%small: tensor<64x64xf32>, %large: tensor<65x65xf32>)
    -> (tensor<64x64xf32>, tensor<65x65xf32>) {
  %0 = hlo.cholesky %small, lower = true : tensor<64x64xf32>
  %1 = hlo.cholesky %large, lower = true : tensor<65x65xf32>
  return %0, %1 : tensor<64x64xf32>, tensor<65x65xf32>
}
}
