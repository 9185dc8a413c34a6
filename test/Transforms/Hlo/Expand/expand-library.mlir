// RUN: hlogpu-opt %s --hlo-expand-library --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @lapack
// CHECK-NOT: custom_call
// CHECK-COUNT-2: hlo.while
// CHECK: hlo.custom_call @lapack_sgeev_ffi
func.func @lapack(%a: tensor<5x5xf32>) -> tensor<5x5xf32> {
  %0:2 = hlo.custom_call @lapack_spotrf_ffi(%a) {backend_config = "{uplo = 76 : ui8}"}
      : (tensor<5x5xf32>) -> (tensor<5x5xf32>, tensor<i32>)
  %1 = hlo.custom_call @lapack_strsm_ffi(%0#0, %a) {backend_config =
      {diag = 78 : ui8, side = 82 : ui8, trans_x = 78 : ui8, uplo = 76 : ui8}}
      : (tensor<5x5xf32>, tensor<5x5xf32>) -> tensor<5x5xf32>
  %2 = hlo.custom_call @lapack_sgeev_ffi(%1) {backend_config = {}}
      : (tensor<5x5xf32>) -> tensor<5x5xf32>
  return %2 : tensor<5x5xf32>
}

// 4096 = 16 * 16 * 16.
// CHECK-LABEL: @fft
// CHECK-COUNT-3: hlo.dot_general {{.*}} precision = [HIGHEST, HIGHEST] {{.*}} tensor<16x16xcomplex<f32>>)
// CHECK-NOT: hlo.dot_general
// CHECK: return
func.func @fft(%x: tensor<4096xcomplex<f32>>) -> tensor<4096xcomplex<f32>> {
  %0 = hlo.fft %x, type = FFT, length = [4096]
      : (tensor<4096xcomplex<f32>>) -> tensor<4096xcomplex<f32>>
  return %0 : tensor<4096xcomplex<f32>>
}

// CHECK-LABEL: @empty
// CHECK-NOT: hlo.while
func.func @empty(%a: tensor<3x0x0xf32>) -> tensor<3x0x0xf32> {
  %0 = hlo.cholesky %a : tensor<3x0x0xf32>
  return %0 : tensor<3x0x0xf32>
}

// -----

func.func @short_state(%state: tensor<1xui64>) {
  // expected-error @+1 {{the generator's state is 'tensor<1xui64>', expected 2 ui64}}
  %0:2 = hlo.rng_bit_generator %state, algorithm = PHILOX
      : (tensor<1xui64>) -> (tensor<1xui64>, tensor<4xui32>)
  return
}

// -----

func.func @rng_per_element(%x: tensor<4xf32>) {
  %0 = "hlo.map"(%x) ({
  ^bb0(%a: tensor<f32>):
    // expected-error @+1 {{cannot draw random numbers inside 'hlo.map'}}
    %1 = hlo.rng %a, %a, distribution = NORMAL : (tensor<f32>, tensor<f32>) -> tensor<f32>
    hlo.return %1 : tensor<f32>
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}
