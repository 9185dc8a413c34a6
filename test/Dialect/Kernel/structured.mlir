// RUN: hlogpu-opt %s --split-input-file --verify-diagnostics

func.func @scan(%x: tensor<4xi32>) {
  // expected-error @+1 {{scans dimension 1, expected one below 1}}
  %0 = kernel.scan %x dimension 1 : (tensor<4xi32>) -> tensor<4xi32> {
  ^bb0(%a: i32, %b: i32):
    kernel.yield %b : i32
  }
  return
}

// -----

func.func @sort(%x: tensor<4xi1>) {
  // expected-error @+1 {{expected the rows of 'tensor<4xi1>' or their beginnings}}
  %0 = kernel.sort %x : (tensor<4xi1>) -> tensor<5xi1> {
  ^bb0(%a: i1, %b: i1):
    kernel.yield %b : i1
  }
  return
}

// -----

func.func @scatter(%x: tensor<4xi1>, %offsets: tensor<3xindex>) {
  // expected-error @+1 {{has an operand 'tensor<3xindex>', expected the shape of 'tensor<4xi1>'}}
  %0 = kernel.scatter %x at %offsets where %x into(%x)
      : (tensor<4xi1>, tensor<3xindex>, tensor<4xi1>, tensor<4xi1>) -> tensor<4xi1> {
  ^bb0(%a: i1, %b: i1):
    kernel.yield %b : i1
  }
  return
}
