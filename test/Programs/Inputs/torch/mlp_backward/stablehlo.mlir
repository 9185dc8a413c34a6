module {
  func.func @main(%arg0: tensor<64x16xf32>, %arg1: tensor<64xf32>, %arg2: tensor<10x64xf32>, %arg3: tensor<10xf32>, %arg4: tensor<4x16xf32>) -> (tensor<64x16xf32>, tensor<64xf32>, tensor<10x64xf32>, tensor<10xf32>) {
    %c = stablehlo.constant dense<0> : tensor<i64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<4x10xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<4x64xf32>
    %cst_2 = arith.constant dense<1> : tensor<1xi64>
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<64x16xf32>) -> tensor<16x64xf32>
    %1 = stablehlo.dot_general %arg4, %0, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x64xf32>) -> tensor<4x64xf32>
    %2 = stablehlo.convert %cst_2 : (tensor<1xi64>) -> tensor<1xf32>
    %3 = stablehlo.reshape %2 : (tensor<1xf32>) -> tensor<f32>
    %4 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<f32>) -> tensor<4x64xf32>
    %5 = stablehlo.multiply %1, %4 : tensor<4x64xf32>
    %6 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<64xf32>) -> tensor<4x64xf32>
    %7 = stablehlo.multiply %6, %4 : tensor<4x64xf32>
    %8 = stablehlo.add %5, %7 : tensor<4x64xf32>
    %9 = stablehlo.maximum %8, %cst_1 : tensor<4x64xf32>
    %10 = stablehlo.transpose %arg2, dims = [1, 0] : (tensor<10x64xf32>) -> tensor<64x10xf32>
    %11 = stablehlo.dot_general %9, %10, contracting_dims = [1] x [0] : (tensor<4x64xf32>, tensor<64x10xf32>) -> tensor<4x10xf32>
    %12 = stablehlo.broadcast_in_dim %3, dims = [] : (tensor<f32>) -> tensor<4x10xf32>
    %13 = stablehlo.multiply %11, %12 : tensor<4x10xf32>
    %14 = stablehlo.broadcast_in_dim %arg3, dims = [1] : (tensor<10xf32>) -> tensor<4x10xf32>
    %15 = stablehlo.multiply %14, %12 : tensor<4x10xf32>
    %16 = stablehlo.add %13, %15 : tensor<4x10xf32>
    %17 = stablehlo.cosine %16 : tensor<4x10xf32>
    %18 = stablehlo.multiply %17, %cst_0 : tensor<4x10xf32>
    %19 = stablehlo.transpose %10, dims = [1, 0] : (tensor<64x10xf32>) -> tensor<10x64xf32>
    %20 = stablehlo.dot_general %18, %19, contracting_dims = [1] x [0] : (tensor<4x10xf32>, tensor<10x64xf32>) -> tensor<4x64xf32>
    %21 = stablehlo.transpose %18, dims = [1, 0] : (tensor<4x10xf32>) -> tensor<10x4xf32>
    %22 = stablehlo.dot_general %21, %9, contracting_dims = [1] x [0] : (tensor<10x4xf32>, tensor<4x64xf32>) -> tensor<10x64xf32>
    %23 = stablehlo.transpose %22, dims = [1, 0] : (tensor<10x64xf32>) -> tensor<64x10xf32>
    %24 = stablehlo.reduce(%18 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<4x10xf32>, tensor<f32>) -> tensor<10xf32>
    %25 = stablehlo.reshape %24 : (tensor<10xf32>) -> tensor<1x10xf32>
    %26 = stablehlo.reshape %25 : (tensor<1x10xf32>) -> tensor<10xf32>
    %27 = stablehlo.transpose %23, dims = [1, 0] : (tensor<64x10xf32>) -> tensor<10x64xf32>
    %28 = stablehlo.convert %c : (tensor<i64>) -> tensor<f32>
    %29 = stablehlo.broadcast_in_dim %28, dims = [] : (tensor<f32>) -> tensor<4x64xf32>
    %30 = stablehlo.compare LE, %9, %29, FLOAT : (tensor<4x64xf32>, tensor<4x64xf32>) -> tensor<4x64xi1>
    %31 = stablehlo.broadcast_in_dim %30, dims = [0, 1] : (tensor<4x64xi1>) -> tensor<4x64xi1>
    %32 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<4x64xf32>
    %33 = stablehlo.broadcast_in_dim %20, dims = [0, 1] : (tensor<4x64xf32>) -> tensor<4x64xf32>
    %34 = stablehlo.select %31, %32, %33 : tensor<4x64xi1>, tensor<4x64xf32>
    %35 = stablehlo.transpose %34, dims = [1, 0] : (tensor<4x64xf32>) -> tensor<64x4xf32>
    %36 = stablehlo.dot_general %35, %arg4, contracting_dims = [1] x [0] : (tensor<64x4xf32>, tensor<4x16xf32>) -> tensor<64x16xf32>
    %37 = stablehlo.transpose %36, dims = [1, 0] : (tensor<64x16xf32>) -> tensor<16x64xf32>
    %38 = stablehlo.reduce(%34 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<4x64xf32>, tensor<f32>) -> tensor<64xf32>
    %39 = stablehlo.reshape %38 : (tensor<64xf32>) -> tensor<1x64xf32>
    %40 = stablehlo.reshape %39 : (tensor<1x64xf32>) -> tensor<64xf32>
    %41 = stablehlo.transpose %37, dims = [1, 0] : (tensor<16x64xf32>) -> tensor<64x16xf32>
    return %41, %40, %27, %26 : tensor<64x16xf32>, tensor<64xf32>, tensor<10x64xf32>, tensor<10xf32>
  }
}
