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

// -----

func.func @short_sort(%x: tensor<6xi1>) {
  // expected-error @+1 {{has bitonic rows of 6, expected a power of two}}
  %0 = kernel.short_sort bitonic %x needed 6 : (tensor<6xi1>) -> tensor<6xi1> {
  ^bb0(%a: i1, %b: i1):
    kernel.yield %b : i1
  }
  return
}

// -----

func.func @network(%x: vector<6xi1>) {
  // expected-error @+1 {{in runs of 2, expected vectors of a power of two of whole runs}}
  %0 = kernel.network %x threads 4 stride 1 vector 2 needed 6 : vector<6xi1> {
  ^bb0(%a: i1, %b: i1):
    kernel.yield %b : i1
  }
  return
}
