// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics

func.func @f(%i: tensor<i32>) {
  // expected-error @+1 {{must be static or bounded tensor of floats}}
  %0 = hlo.floor %i : tensor<i32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{the second operand is 'tensor<f32>', expected 'tensor<4x6xf32>'}}
  %0 = hlo.add %x, %s : (tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the operand's last dimension is 6, expected 2}}
  %0 = hlo.bitcast_convert %x : (tensor<4x6xf32>) -> tensor<4xf64>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{dimension 0 of the result is 5, expected 4}}
  %0 = hlo.broadcast_in_dim %x, dims = [0, 1] : (tensor<4x6xf32>) -> tensor<5x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{number of elements is 25, expected 24}}
  %0 = hlo.reshape %x : (tensor<4x6xf32>) -> tensor<25xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{dimensions [1, 1] must be different dimensions of a tensor of rank 2}}
  %0 = hlo.transpose %x, dims = [1, 1] : (tensor<4x6xf32>) -> tensor<6x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the limit in dimension 1 is 7, expected 0 to 6}}
  %0 = hlo.slice %x [0:4, 0:7] : (tensor<4x6xf32>) -> tensor<4x7xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %s: tensor<f32>) {
  // expected-error @+1 {{a dimension of the result is -1, expected at least 0}}
  %0 = hlo.pad %x, %s, low = [-5, 0], high = [0, 0], interior = [0, 0]
      : (tensor<4x6xf32>, tensor<f32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<i32>) {
  // expected-error @+1 {{the number of start indices is 1, expected 2}}
  %0 = hlo.dynamic_slice %x, %i, sizes = [1, 1] : (tensor<4x6xf32>, tensor<i32>) -> tensor<1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<i32>) {
  // expected-error @+1 {{the slice size in collapsed dimension 0 is 2, expected 0 to 1}}
  %0 = "hlo.gather"(%x, %i) <{slice_sizes = array<i64: 2, 6>, dimension_numbers =
      #hlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>}>
      : (tensor<4x6xf32>, tensor<i32>) -> tensor<6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>, %i: tensor<i32>) {
  // expected-error @+1 {{the initial value is 'tensor<i32>', expected 'tensor<f32>'}}
  %0 = hlo.reduce(%x init: %i) applies hlo.add across dimensions = [0]
      : (tensor<4x6xf32>, tensor<i32>) -> tensor<6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the comparator result is 'tensor<f32>', expected 'tensor<i1>'}}
  %0 = "hlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    hlo.return %a : tensor<f32>
  }) : (tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{k is 7, expected 0 to 6}}
  %0:2 = hlo.top_k(%x, k = 7) : tensor<4x6xf32> -> (tensor<4x7xf32>, tensor<4x7xi32>)
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the contracted shape of rhs is [4], expected [6]}}
  %0 = hlo.dot_general %x, %x, contracting_dims = [1] x [0] : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the kernel's number of input features is 4, expected 6}}
  %0 = hlo.convolution(%x, %x) dim_numbers = [b, f]x[i, o]->[b, f], window = {}
      : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the number of columns of a is 6, expected 4}}
  %0 = hlo.cholesky %x : tensor<4x6xf32>
  return
}

// -----

func.func @f(%i: tensor<i32>) {
  // expected-error @+1 {{the branch result is 'tensor<i32>', expected 'tensor<f32>'}}
  %0 = "hlo.case"(%i) ({ hlo.return %i : tensor<i32> }) : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<4x6xf32>) {
  // expected-error @+1 {{the layout is [0], expected a permutation of 2 dimensions}}
  %0 = hlo.copy %x : (tensor<4x6xf32>) -> tensor<4x6xf32, #hlo.encoding<layout = [0]>>
  return
}
