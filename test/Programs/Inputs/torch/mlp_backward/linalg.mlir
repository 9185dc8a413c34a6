#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (0, d1)>
#map3 = affine_map<(d0, d1) -> ()>
module {
  func.func @main(%arg0: tensor<64x16xf32>, %arg1: tensor<64xf32>, %arg2: tensor<10x64xf32>, %arg3: tensor<10xf32>, %arg4: tensor<4x16xf32>) -> (tensor<64x16xf32>, tensor<64xf32>, tensor<10x64xf32>, tensor<10xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_1 = arith.constant dense<1.000000e+00> : tensor<4x10xf32>
    %0 = tensor.empty() : tensor<16x64xf32>
    %transposed = linalg.transpose ins(%arg0 : tensor<64x16xf32>) outs(%0 : tensor<16x64xf32>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<4x64xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<4x64xf32>) -> tensor<4x64xf32>
    %3 = linalg.matmul ins(%arg4, %transposed : tensor<4x16xf32>, tensor<16x64xf32>) outs(%2 : tensor<4x64xf32>) -> tensor<4x64xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg1 : tensor<64xf32>) outs(%1 : tensor<4x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x64xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %4 : tensor<4x64xf32>, tensor<4x64xf32>) outs(%1 : tensor<4x64xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %33 = arith.addf %in, %in_6 : f32
      linalg.yield %33 : f32
    } -> tensor<4x64xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<4x64xf32>) outs(%1 : tensor<4x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      %33 = arith.cmpf ugt, %in, %cst : f32
      %34 = arith.select %33, %in, %cst : f32
      linalg.yield %34 : f32
    } -> tensor<4x64xf32>
    %7 = tensor.empty() : tensor<64x10xf32>
    %transposed_2 = linalg.transpose ins(%arg2 : tensor<10x64xf32>) outs(%7 : tensor<64x10xf32>) permutation = [1, 0] 
    %8 = tensor.empty() : tensor<4x10xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<4x10xf32>) -> tensor<4x10xf32>
    %10 = linalg.matmul ins(%6, %transposed_2 : tensor<4x64xf32>, tensor<64x10xf32>) outs(%9 : tensor<4x10xf32>) -> tensor<4x10xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<10xf32>) outs(%8 : tensor<4x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x10xf32>
    %12 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%10, %11 : tensor<4x10xf32>, tensor<4x10xf32>) outs(%8 : tensor<4x10xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %33 = arith.addf %in, %in_6 : f32
      linalg.yield %33 : f32
    } -> tensor<4x10xf32>
    %13 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%12 : tensor<4x10xf32>) outs(%8 : tensor<4x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      %33 = math.cos %in : f32
      linalg.yield %33 : f32
    } -> tensor<4x10xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1, %13 : tensor<4x10xf32>, tensor<4x10xf32>) outs(%8 : tensor<4x10xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %33 = arith.mulf %in, %in_6 : f32
      linalg.yield %33 : f32
    } -> tensor<4x10xf32>
    %15 = linalg.matmul ins(%14, %arg2 : tensor<4x10xf32>, tensor<10x64xf32>) outs(%2 : tensor<4x64xf32>) -> tensor<4x64xf32>
    %16 = tensor.empty() : tensor<10x4xf32>
    %transposed_3 = linalg.transpose ins(%14 : tensor<4x10xf32>) outs(%16 : tensor<10x4xf32>) permutation = [1, 0] 
    %17 = tensor.empty() : tensor<10x64xf32>
    %18 = linalg.fill ins(%cst : f32) outs(%17 : tensor<10x64xf32>) -> tensor<10x64xf32>
    %19 = linalg.matmul ins(%transposed_3, %6 : tensor<10x4xf32>, tensor<4x64xf32>) outs(%18 : tensor<10x64xf32>) -> tensor<10x64xf32>
    %20 = tensor.empty() : tensor<1x10xf32>
    %21 = linalg.fill ins(%cst : f32) outs(%20 : tensor<1x10xf32>) -> tensor<1x10xf32>
    %22 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["reduction", "parallel"]} ins(%14 : tensor<4x10xf32>) outs(%21 : tensor<1x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      %33 = arith.addf %in, %out : f32
      linalg.yield %33 : f32
    } -> tensor<1x10xf32>
    %collapsed = tensor.collapse_shape %22 [[0, 1]] : tensor<1x10xf32> into tensor<10xf32>
    %23 = tensor.empty() : tensor<4x64xi1>
    %24 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<4x64xf32>) outs(%23 : tensor<4x64xi1>) {
    ^bb0(%in: f32, %out: i1):
      %33 = arith.cmpf ole, %in, %cst : f32
      linalg.yield %33 : i1
    } -> tensor<4x64xi1>
    %25 = linalg.generic {indexing_maps = [#map1, #map3, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%24, %cst_0, %15 : tensor<4x64xi1>, tensor<f32>, tensor<4x64xf32>) outs(%1 : tensor<4x64xf32>) {
    ^bb0(%in: i1, %in_6: f32, %in_7: f32, %out: f32):
      %33 = arith.select %in, %in_6, %in_7 : f32
      linalg.yield %33 : f32
    } -> tensor<4x64xf32>
    %26 = tensor.empty() : tensor<64x4xf32>
    %transposed_4 = linalg.transpose ins(%25 : tensor<4x64xf32>) outs(%26 : tensor<64x4xf32>) permutation = [1, 0] 
    %27 = tensor.empty() : tensor<64x16xf32>
    %28 = linalg.fill ins(%cst : f32) outs(%27 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %29 = linalg.matmul ins(%transposed_4, %arg4 : tensor<64x4xf32>, tensor<4x16xf32>) outs(%28 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %30 = tensor.empty() : tensor<1x64xf32>
    %31 = linalg.fill ins(%cst : f32) outs(%30 : tensor<1x64xf32>) -> tensor<1x64xf32>
    %32 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["reduction", "parallel"]} ins(%25 : tensor<4x64xf32>) outs(%31 : tensor<1x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      %33 = arith.addf %in, %out : f32
      linalg.yield %33 : f32
    } -> tensor<1x64xf32>
    %collapsed_5 = tensor.collapse_shape %32 [[0, 1]] : tensor<1x64xf32> into tensor<64xf32>
    return %29, %collapsed_5, %19, %collapsed : tensor<64x16xf32>, tensor<64xf32>, tensor<10x64xf32>, tensor<10xf32>
  }
}
