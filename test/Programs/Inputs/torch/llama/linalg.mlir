#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1) -> (d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0) -> (d0)>
#map6 = affine_map<(d0, d1) -> (d0, 0)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map9 = affine_map<(d0, d1) -> (0, d1)>
#map10 = affine_map<(d0, d1) -> ()>
#map11 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map12 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map13 = affine_map<(d0, d1, d2) -> (d1, d2)>
module {
  func.func @main(%arg0: tensor<4x16x16xf32>) -> tensor<4x16x16xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %true = arith.constant true
    %cst_1 = arith.constant 1.000000e+00 : f32
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<4x2x16x16xf32>
    %cst_3 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_4 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_5 = arith.constant dense<true> : tensor<16x16xi1>
    %cst_6 = arith.constant dense_resource<torch_tensor_16_32_torch.float32> : tensor<16x32xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_32_16_torch.float32_1> : tensor<32x16xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_32_16_torch.float32> : tensor<32x16xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_16_torch.float32_2> : tensor<16xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_16_torch.float32_1> : tensor<16xf32>
    %cst_11 = arith.constant dense_resource<torch_tensor_16_16_torch.float32> : tensor<16x16xf32>
    %cst_12 = arith.constant 0xFFF0000000000000 : f64
    %cst_13 = arith.constant 0.59460355750136051 : f64
    %cst_14 = arith.constant 1.000000e-02 : f64
    %cst_15 = arith.constant dense_resource<torch_tensor_48_torch.float32> : tensor<48xf32>
    %cst_16 = arith.constant dense_resource<torch_tensor_48_16_torch.float32> : tensor<48x16xf32>
    %cst_17 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_18 = arith.constant 1.600000e+01 : f32
    %cst_19 = arith.constant 4.000000e+00 : f32
    %0 = tensor.empty() : tensor<4x16x16xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %arg0 : tensor<4x16x16xf32>, tensor<4x16x16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %2 = tensor.empty() : tensor<4x16x1xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<4x16x1xf32>) -> tensor<4x16x1xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<4x16x16xf32>) outs(%3 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.addf %in, %out : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<4x16x1xf32>) outs(%2 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.divf %in, %cst_18 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<4x16x1xf32>) outs(%2 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = math.rsqrt %in : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %6 : tensor<4x16x16xf32>, tensor<4x16x1xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7, %cst_17 : tensor<4x16x16xf32>, tensor<16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %collapsed = tensor.collapse_shape %8 [[0, 1], [2]] : tensor<4x16x16xf32> into tensor<64x16xf32>
    %9 = tensor.empty() : tensor<16x48xf32>
    %transposed = linalg.transpose ins(%cst_16 : tensor<48x16xf32>) outs(%9 : tensor<16x48xf32>) permutation = [1, 0] 
    %10 = tensor.empty() : tensor<64x48xf32>
    %11 = linalg.fill ins(%cst : f32) outs(%10 : tensor<64x48xf32>) -> tensor<64x48xf32>
    %12 = linalg.matmul ins(%collapsed, %transposed : tensor<64x16xf32>, tensor<16x48xf32>) outs(%11 : tensor<64x48xf32>) -> tensor<64x48xf32>
    %13 = linalg.generic {indexing_maps = [#map3, #map4], iterator_types = ["parallel", "parallel"]} ins(%cst_15 : tensor<48xf32>) outs(%10 : tensor<64x48xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<64x48xf32>
    %14 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%12, %13 : tensor<64x48xf32>, tensor<64x48xf32>) outs(%10 : tensor<64x48xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<64x48xf32>
    %expanded = tensor.expand_shape %14 [[0, 1], [2]] output_shape [4, 16, 48] : tensor<64x48xf32> into tensor<4x16x48xf32>
    %extracted_slice = tensor.extract_slice %expanded[0, 0, 0] [4, 16, 16] [1, 1, 1] : tensor<4x16x48xf32> to tensor<4x16x16xf32>
    %extracted_slice_20 = tensor.extract_slice %expanded[0, 0, 16] [4, 16, 16] [1, 1, 1] : tensor<4x16x48xf32> to tensor<4x16x16xf32>
    %extracted_slice_21 = tensor.extract_slice %expanded[0, 0, 32] [4, 16, 16] [1, 1, 1] : tensor<4x16x48xf32> to tensor<4x16x16xf32>
    %expanded_22 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [4, 16, 2, 8] : tensor<4x16x16xf32> into tensor<4x16x2x8xf32>
    %15 = tensor.empty() : tensor<4x2x16x8xf32>
    %transposed_23 = linalg.transpose ins(%expanded_22 : tensor<4x16x2x8xf32>) outs(%15 : tensor<4x2x16x8xf32>) permutation = [0, 2, 1, 3] 
    %expanded_24 = tensor.expand_shape %extracted_slice_20 [[0], [1], [2, 3]] output_shape [4, 16, 2, 8] : tensor<4x16x16xf32> into tensor<4x16x2x8xf32>
    %transposed_25 = linalg.transpose ins(%expanded_24 : tensor<4x16x2x8xf32>) outs(%15 : tensor<4x2x16x8xf32>) permutation = [0, 2, 1, 3] 
    %expanded_26 = tensor.expand_shape %extracted_slice_21 [[0], [1], [2, 3]] output_shape [4, 16, 2, 8] : tensor<4x16x16xf32> into tensor<4x16x2x8xf32>
    %transposed_27 = linalg.transpose ins(%expanded_26 : tensor<4x16x2x8xf32>) outs(%15 : tensor<4x2x16x8xf32>) permutation = [0, 2, 1, 3] 
    %16 = tensor.empty() : tensor<16xi64>
    %17 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%16 : tensor<16xi64>) {
    ^bb0(%out: i64):
      %101 = linalg.index 0 : index
      %102 = arith.index_cast %101 : index to i64
      linalg.yield %102 : i64
    } -> tensor<16xi64>
    %expanded_28 = tensor.expand_shape %17 [[0, 1]] output_shape [16, 1] : tensor<16xi64> into tensor<16x1xi64>
    %18 = tensor.empty() : tensor<4xi64>
    %19 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel"]} outs(%18 : tensor<4xi64>) {
    ^bb0(%out: i64):
      %101 = linalg.index 0 : index
      %102 = arith.index_cast %101 : index to i64
      linalg.yield %102 : i64
    } -> tensor<4xi64>
    %20 = tensor.empty() : tensor<4xf32>
    %21 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%19 : tensor<4xi64>) outs(%20 : tensor<4xf32>) {
    ^bb0(%in: i64, %out: f32):
      %101 = arith.sitofp %in : i64 to f32
      %102 = arith.divf %101, %cst_19 : f32
      linalg.yield %102 : f32
    } -> tensor<4xf32>
    %22 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel"]} ins(%21 : tensor<4xf32>) outs(%20 : tensor<4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.truncf %cst_14 : f64 to f32
      %102 = math.powf %101, %in : f32
      linalg.yield %102 : f32
    } -> tensor<4xf32>
    %23 = tensor.empty() : tensor<16x4xf32>
    %24 = linalg.generic {indexing_maps = [#map6, #map3, #map4], iterator_types = ["parallel", "parallel"]} ins(%expanded_28, %22 : tensor<16x1xi64>, tensor<4xf32>) outs(%23 : tensor<16x4xf32>) {
    ^bb0(%in: i64, %in_54: f32, %out: f32):
      %101 = arith.sitofp %in : i64 to f32
      %102 = arith.mulf %101, %in_54 : f32
      linalg.yield %102 : f32
    } -> tensor<16x4xf32>
    %extracted_slice_29 = tensor.extract_slice %transposed_23[0, 0, 0, 0] [4, 2, 16, 4] [1, 1, 1, 1] : tensor<4x2x16x8xf32> to tensor<4x2x16x4xf32>
    %extracted_slice_30 = tensor.extract_slice %transposed_23[0, 0, 0, 4] [4, 2, 16, 4] [1, 1, 1, 1] : tensor<4x2x16x8xf32> to tensor<4x2x16x4xf32>
    %25 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%24 : tensor<16x4xf32>) outs(%23 : tensor<16x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = math.cos %in : f32
      linalg.yield %101 : f32
    } -> tensor<16x4xf32>
    %26 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%24 : tensor<16x4xf32>) outs(%23 : tensor<16x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = math.sin %in : f32
      linalg.yield %101 : f32
    } -> tensor<16x4xf32>
    %27 = tensor.empty() : tensor<4x2x16x4xf32>
    %28 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_29, %25 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %29 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_30, %26 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %30 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28, %29 : tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.subf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %31 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_30, %25 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %32 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_29, %26 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %33 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%31, %32 : tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %concat = tensor.concat dim(3) %30, %33 : (tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) -> tensor<4x2x16x8xf32>
    %extracted_slice_31 = tensor.extract_slice %transposed_25[0, 0, 0, 0] [4, 2, 16, 4] [1, 1, 1, 1] : tensor<4x2x16x8xf32> to tensor<4x2x16x4xf32>
    %extracted_slice_32 = tensor.extract_slice %transposed_25[0, 0, 0, 4] [4, 2, 16, 4] [1, 1, 1, 1] : tensor<4x2x16x8xf32> to tensor<4x2x16x4xf32>
    %34 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_31, %25 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %35 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_32, %26 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %36 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34, %35 : tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.subf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %37 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_32, %25 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %38 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_31, %26 : tensor<4x2x16x4xf32>, tensor<16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %39 = linalg.generic {indexing_maps = [#map7, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%37, %38 : tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) outs(%27 : tensor<4x2x16x4xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x4xf32>
    %concat_33 = tensor.concat dim(3) %36, %39 : (tensor<4x2x16x4xf32>, tensor<4x2x16x4xf32>) -> tensor<4x2x16x8xf32>
    %40 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat : tensor<4x2x16x8xf32>) outs(%15 : tensor<4x2x16x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.truncf %cst_13 : f64 to f32
      %102 = arith.mulf %in, %101 : f32
      linalg.yield %102 : f32
    } -> tensor<4x2x16x8xf32>
    %expanded_34 = tensor.expand_shape %17 [[0, 1]] output_shape [1, 16] : tensor<16xi64> into tensor<1x16xi64>
    %41 = tensor.empty() : tensor<16x16xi64>
    %42 = linalg.generic {indexing_maps = [#map9, #map6, #map4], iterator_types = ["parallel", "parallel"]} ins(%expanded_34, %expanded_28 : tensor<1x16xi64>, tensor<16x1xi64>) outs(%41 : tensor<16x16xi64>) {
    ^bb0(%in: i64, %in_54: i64, %out: i64):
      %101 = arith.subi %in, %in_54 : i64
      linalg.yield %101 : i64
    } -> tensor<16x16xi64>
    %43 = tensor.empty() : tensor<16x16xi1>
    %44 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%42 : tensor<16x16xi64>) outs(%43 : tensor<16x16xi1>) {
    ^bb0(%in: i64, %out: i1):
      %101 = arith.cmpi sle, %in, %c0_i64 : i64
      linalg.yield %101 : i1
    } -> tensor<16x16xi1>
    %45 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%44, %cst_5 : tensor<16x16xi1>, tensor<16x16xi1>) outs(%43 : tensor<16x16xi1>) {
    ^bb0(%in: i1, %in_54: i1, %out: i1):
      %101 = arith.andi %in, %in_54 : i1
      linalg.yield %101 : i1
    } -> tensor<16x16xi1>
    %46 = tensor.empty() : tensor<16x16xf32>
    %47 = linalg.generic {indexing_maps = [#map4, #map10, #map10, #map4], iterator_types = ["parallel", "parallel"]} ins(%45, %cst_3, %cst_4 : tensor<16x16xi1>, tensor<f32>, tensor<f32>) outs(%46 : tensor<16x16xf32>) {
    ^bb0(%in: i1, %in_54: f32, %in_55: f32, %out: f32):
      %101 = arith.select %in, %in_54, %in_55 : f32
      linalg.yield %101 : f32
    } -> tensor<16x16xf32>
    %48 = tensor.empty() : tensor<4x2x8x16xf32>
    %transposed_35 = linalg.transpose ins(%concat_33 : tensor<4x2x16x8xf32>) outs(%48 : tensor<4x2x8x16xf32>) permutation = [0, 1, 3, 2] 
    %49 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_35 : tensor<4x2x8x16xf32>) outs(%48 : tensor<4x2x8x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.truncf %cst_13 : f64 to f32
      %102 = arith.mulf %in, %101 : f32
      linalg.yield %102 : f32
    } -> tensor<4x2x8x16xf32>
    %collapsed_36 = tensor.collapse_shape %40 [[0, 1], [2], [3]] : tensor<4x2x16x8xf32> into tensor<8x16x8xf32>
    %collapsed_37 = tensor.collapse_shape %49 [[0, 1], [2], [3]] : tensor<4x2x8x16xf32> into tensor<8x8x16xf32>
    %50 = tensor.empty() : tensor<8x16x16xf32>
    %51 = linalg.fill ins(%cst : f32) outs(%50 : tensor<8x16x16xf32>) -> tensor<8x16x16xf32>
    %52 = linalg.batch_matmul ins(%collapsed_36, %collapsed_37 : tensor<8x16x8xf32>, tensor<8x8x16xf32>) outs(%51 : tensor<8x16x16xf32>) -> tensor<8x16x16xf32>
    %expanded_38 = tensor.expand_shape %52 [[0, 1], [2], [3]] output_shape [4, 2, 16, 16] : tensor<8x16x16xf32> into tensor<4x2x16x16xf32>
    %53 = tensor.empty() : tensor<4x2x16x16xf32>
    %54 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_38, %47 : tensor<4x2x16x16xf32>, tensor<16x16xf32>) outs(%53 : tensor<4x2x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x16xf32>
    %55 = tensor.empty() : tensor<4x2x16xi64>
    %56 = linalg.fill ins(%c0_i64 : i64) outs(%55 : tensor<4x2x16xi64>) -> tensor<4x2x16xi64>
    %57 = tensor.empty() : tensor<4x2x16xf32>
    %58 = linalg.fill ins(%cst_0 : f32) outs(%57 : tensor<4x2x16xf32>) -> tensor<4x2x16xf32>
    %59:2 = linalg.generic {indexing_maps = [#map7, #map11, #map11], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%54 : tensor<4x2x16x16xf32>) outs(%58, %56 : tensor<4x2x16xf32>, tensor<4x2x16xi64>) {
    ^bb0(%in: f32, %out: f32, %out_54: i64):
      %101 = linalg.index 3 : index
      %102 = arith.index_cast %101 : index to i64
      %103 = arith.maximumf %in, %out : f32
      %104 = arith.cmpf ogt, %in, %out : f32
      %105 = arith.select %104, %102, %out_54 : i64
      linalg.yield %103, %105 : f32, i64
    } -> (tensor<4x2x16xf32>, tensor<4x2x16xi64>)
    %expanded_39 = tensor.expand_shape %59#0 [[0], [1], [2, 3]] output_shape [4, 2, 16, 1] : tensor<4x2x16xf32> into tensor<4x2x16x1xf32>
    %60 = linalg.generic {indexing_maps = [#map7, #map12, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%54, %expanded_39 : tensor<4x2x16x16xf32>, tensor<4x2x16x1xf32>) outs(%53 : tensor<4x2x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.subf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x16xf32>
    %61 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%60 : tensor<4x2x16x16xf32>) outs(%53 : tensor<4x2x16x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = math.exp %in : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x16xf32>
    %62 = tensor.empty() : tensor<4x2x16x1xf32>
    %63 = linalg.fill ins(%cst : f32) outs(%62 : tensor<4x2x16x1xf32>) -> tensor<4x2x16x1xf32>
    %64 = linalg.generic {indexing_maps = [#map7, #map12], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%61 : tensor<4x2x16x16xf32>) outs(%63 : tensor<4x2x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.addf %in, %out : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x1xf32>
    %65 = linalg.generic {indexing_maps = [#map7, #map12, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%61, %64 : tensor<4x2x16x16xf32>, tensor<4x2x16x1xf32>) outs(%53 : tensor<4x2x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.divf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x16xf32>
    %66 = tensor.empty() : tensor<4x2x16x16xi1>
    %67 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%54 : tensor<4x2x16x16xf32>) outs(%66 : tensor<4x2x16x16xi1>) {
    ^bb0(%in: f32, %out: i1):
      %101 = arith.extf %in : f32 to f64
      %102 = arith.cmpf oeq, %101, %cst_12 : f64
      linalg.yield %102 : i1
    } -> tensor<4x2x16x16xi1>
    %68 = tensor.empty() : tensor<4x2x16x1xi1>
    %69 = linalg.fill ins(%true : i1) outs(%68 : tensor<4x2x16x1xi1>) -> tensor<4x2x16x1xi1>
    %70 = linalg.generic {indexing_maps = [#map7, #map12], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%67 : tensor<4x2x16x16xi1>) outs(%69 : tensor<4x2x16x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %101 = arith.andi %in, %out : i1
      linalg.yield %101 : i1
    } -> tensor<4x2x16x1xi1>
    %71 = linalg.generic {indexing_maps = [#map12, #map7, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%70, %cst_2, %65 : tensor<4x2x16x1xi1>, tensor<4x2x16x16xf32>, tensor<4x2x16x16xf32>) outs(%53 : tensor<4x2x16x16xf32>) {
    ^bb0(%in: i1, %in_54: f32, %in_55: f32, %out: f32):
      %101 = arith.select %in, %in_54, %in_55 : f32
      linalg.yield %101 : f32
    } -> tensor<4x2x16x16xf32>
    %collapsed_40 = tensor.collapse_shape %71 [[0, 1], [2], [3]] : tensor<4x2x16x16xf32> into tensor<8x16x16xf32>
    %collapsed_41 = tensor.collapse_shape %transposed_27 [[0, 1], [2], [3]] : tensor<4x2x16x8xf32> into tensor<8x16x8xf32>
    %72 = tensor.empty() : tensor<8x16x8xf32>
    %73 = linalg.fill ins(%cst : f32) outs(%72 : tensor<8x16x8xf32>) -> tensor<8x16x8xf32>
    %74 = linalg.batch_matmul ins(%collapsed_40, %collapsed_41 : tensor<8x16x16xf32>, tensor<8x16x8xf32>) outs(%73 : tensor<8x16x8xf32>) -> tensor<8x16x8xf32>
    %expanded_42 = tensor.expand_shape %74 [[0, 1], [2], [3]] output_shape [4, 2, 16, 8] : tensor<8x16x8xf32> into tensor<4x2x16x8xf32>
    %75 = tensor.empty() : tensor<4x16x2x8xf32>
    %transposed_43 = linalg.transpose ins(%expanded_42 : tensor<4x2x16x8xf32>) outs(%75 : tensor<4x16x2x8xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_44 = tensor.collapse_shape %transposed_43 [[0], [1], [2, 3]] : tensor<4x16x2x8xf32> into tensor<4x16x16xf32>
    %transposed_45 = linalg.transpose ins(%cst_11 : tensor<16x16xf32>) outs(%46 : tensor<16x16xf32>) permutation = [1, 0] 
    %76 = linalg.generic {indexing_maps = [#map13, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%transposed_45 : tensor<16x16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x16x16xf32>
    %77 = linalg.fill ins(%cst : f32) outs(%0 : tensor<4x16x16xf32>) -> tensor<4x16x16xf32>
    %78 = linalg.batch_matmul ins(%collapsed_44, %76 : tensor<4x16x16xf32>, tensor<4x16x16xf32>) outs(%77 : tensor<4x16x16xf32>) -> tensor<4x16x16xf32>
    %79 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%78, %cst_10 : tensor<4x16x16xf32>, tensor<16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %80 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %79 : tensor<4x16x16xf32>, tensor<4x16x16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %81 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80, %80 : tensor<4x16x16xf32>, tensor<4x16x16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %82 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%81 : tensor<4x16x16xf32>) outs(%3 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.addf %in, %out : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %83 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%82 : tensor<4x16x1xf32>) outs(%2 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.divf %in, %cst_18 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %84 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%83 : tensor<4x16x1xf32>) outs(%2 : tensor<4x16x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = math.rsqrt %in : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x1xf32>
    %85 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80, %84 : tensor<4x16x16xf32>, tensor<4x16x1xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %86 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%85, %cst_9 : tensor<4x16x16xf32>, tensor<16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    %87 = tensor.empty() : tensor<16x32xf32>
    %transposed_46 = linalg.transpose ins(%cst_8 : tensor<32x16xf32>) outs(%87 : tensor<16x32xf32>) permutation = [1, 0] 
    %collapsed_47 = tensor.collapse_shape %86 [[0, 1], [2]] : tensor<4x16x16xf32> into tensor<64x16xf32>
    %88 = tensor.empty() : tensor<64x32xf32>
    %89 = linalg.fill ins(%cst : f32) outs(%88 : tensor<64x32xf32>) -> tensor<64x32xf32>
    %90 = linalg.matmul ins(%collapsed_47, %transposed_46 : tensor<64x16xf32>, tensor<16x32xf32>) outs(%89 : tensor<64x32xf32>) -> tensor<64x32xf32>
    %expanded_48 = tensor.expand_shape %90 [[0, 1], [2]] output_shape [4, 16, 32] : tensor<64x32xf32> into tensor<4x16x32xf32>
    %91 = tensor.empty() : tensor<4x16x32xf32>
    %92 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_48 : tensor<4x16x32xf32>) outs(%91 : tensor<4x16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %101 = arith.negf %in : f32
      %102 = math.exp %101 : f32
      %103 = arith.addf %102, %cst_1 : f32
      %104 = arith.divf %cst_1, %103 : f32
      linalg.yield %104 : f32
    } -> tensor<4x16x32xf32>
    %93 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_48, %92 : tensor<4x16x32xf32>, tensor<4x16x32xf32>) outs(%91 : tensor<4x16x32xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x32xf32>
    %transposed_49 = linalg.transpose ins(%cst_7 : tensor<32x16xf32>) outs(%87 : tensor<16x32xf32>) permutation = [1, 0] 
    %94 = linalg.matmul ins(%collapsed_47, %transposed_49 : tensor<64x16xf32>, tensor<16x32xf32>) outs(%89 : tensor<64x32xf32>) -> tensor<64x32xf32>
    %expanded_50 = tensor.expand_shape %94 [[0, 1], [2]] output_shape [4, 16, 32] : tensor<64x32xf32> into tensor<4x16x32xf32>
    %95 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%93, %expanded_50 : tensor<4x16x32xf32>, tensor<4x16x32xf32>) outs(%91 : tensor<4x16x32xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.mulf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x32xf32>
    %96 = tensor.empty() : tensor<32x16xf32>
    %transposed_51 = linalg.transpose ins(%cst_6 : tensor<16x32xf32>) outs(%96 : tensor<32x16xf32>) permutation = [1, 0] 
    %collapsed_52 = tensor.collapse_shape %95 [[0, 1], [2]] : tensor<4x16x32xf32> into tensor<64x32xf32>
    %97 = tensor.empty() : tensor<64x16xf32>
    %98 = linalg.fill ins(%cst : f32) outs(%97 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %99 = linalg.matmul ins(%collapsed_52, %transposed_51 : tensor<64x32xf32>, tensor<32x16xf32>) outs(%98 : tensor<64x16xf32>) -> tensor<64x16xf32>
    %expanded_53 = tensor.expand_shape %99 [[0, 1], [2]] output_shape [4, 16, 16] : tensor<64x16xf32> into tensor<4x16x16xf32>
    %100 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%80, %expanded_53 : tensor<4x16x16xf32>, tensor<4x16x16xf32>) outs(%0 : tensor<4x16x16xf32>) {
    ^bb0(%in: f32, %in_54: f32, %out: f32):
      %101 = arith.addf %in, %in_54 : f32
      linalg.yield %101 : f32
    } -> tensor<4x16x16xf32>
    return %100 : tensor<4x16x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_32_torch.float32: "0x04000000C8EE4ABCF7F82ABEFFBED0BD8ED1923DE59675BDBDE3F93D5E1A0F3EB5A9D23C600665BC81D765BD4E7412BC16CC033D95450ABE250D2DBD729216BEF733DE3D328FE6BD7D5E253E3AA73ABD2B67CFBD4FF1AD3DBBE3D73C23B2FA3DE323973D10622EBE69FCE43D925A08BDB802A0BD00EAE53DDC05043E7B1A1FBE6EF282BC7EA7143E79368C3DD480183EEE2378BD44B7C7BD08A91B3EF0E7963D80C62D3EEA3897BDF973E8BD0EBEA9BCB5712ABE01E98D3D8C84053EDAD12D3D6E168FBC4680B33DF5CDE5BDB714313ED4FE33BE17682DBEC6192BBD59DD133E65FF903C160A8B3D3CB004BEC507843D61D2A1BC171D913DE7AFFF3DFD5E9D3D465F76BC006932BC4110E3BD3CF382BD3A44EB3D1F2D91BD25D7E03D558F8FBD03A328BD2E8F763B7D1D26BE435BE7BAC4F791BCD11882BC01BF10BD27B60E3E0797053ED45FF5BD392DA83D09FD0DBE0A1B1ABE5E565D3D1F432A3BB2E4A8BD05982EBE82288CBD6BD7713D408D27BEA2DA2FBE27BBB73C366802BE64961EBE0F7D8BBD7527E9BC437E24BE46BEF1BDA0E73D3C34B22ABE688BCBBCF4C4E9BD8DFAFABDDC4A8E3D26540BBEC22E09BEC676CE3DC960073D4CDB243EE88A41BDC1DEAEBD870586BCA3746A3AA90D0A3E4A4F34BE26384EBC0A26A03D595EC7BD74F7B7BD2DF6AE3D36732DBE05932B3D89240CBEA3F4B33D63C71ABE4595DE3DDB5B2BBEA92818BEFABA2A3B22A40E3E2F061BBEA97DA1BD72FC1E3E11DAF2BCAFFC953DE9232EBE60B563BDD9DAB7BD429C183EB042963DDD1504BE4B7BE93C7F2705BB32C094BD77C0CEBDDD4670BD2AAF0E3E9EC301BEABF200BE47645FBD668A493B3C1A453D4AD3AD3BD14D2EBDB085DBBD50EC01BD68BD91BD3040123EB93430BEFBEDE6BD8A4613BE7E5404BD45100D3EA9AB1E3E5C961DBED8F9FABB2381D43DF2959F3D0D46143E49ADA0BB4C40F3BDE77FEF3DF34B78BD6775BB3D677032BD88E6993D41D0223E6352283E47BD24BE407BEFBDE4B095BD58DFE6BD25B02D3E73CC7FBCAA27F0BD771AA1BD33FAC7BD3BB5933DF2E41DBE72C828BE1C7132BECBDD9B3DFE02B33DCADAE0BD408E333D2EA0053E386BD23C913319BD72FC553C43489BBC4249B63D0FD4F5BD3997B73DB30DCC3D9D59DBBD55D0133E60CB313EDDB98EBD5CCF4ABD896CB43D72D00DBECC2B8F3D41EE283D2834E43D103C1DBE5B6316BE239AA23D0569823D977C28BEF1E4C9BDF9A025BEB8AF01BE0A5AA3BDEBCC153ED52010BDF5EFCF3D1EE92B3E21FEA43DE60C22BEA32FB63D14188A3D464D0C3E4C9032BED9A8DE3DFC2B143EFC6928BEDB83973C06881A3E26A803BE6F956D3D08FA9F3D03C63D3DAFFB333E0637143E704E1B3E0082B4BCBDD2173EB8B128BEDF5DC3BDD2DD1ABD931757BDE434273ED5C2AA3DD015E93D1943F63DDB3807BE0BBAA7BC5877D33CBC533C3D0F2CBA3DC10E90BD90555ABD6377173EBD5442BDAE7CFBBD047AF53D0F28F53DF50B63BDF1C110BD0F9205BE092B17BEFC24883D05A99ABDD21B103ECFF110BEDA2BC8BC5B257A3B9811BA3D2781123E992CF53D345E9F3D6B2CA6BD484601BE35F121BEA1AB0F3C2C912F3E768809BD56DCF3BBB08B03BE7C4C5E3DC886E53D477832BE62EBFEBD1A15063E936F2B3DD79234BC4F6F013D222EDCBC660DFDBD5E2629BE9F1DEE3D1A3DACBCE07486BD35E53ABDD876C5BDAB7556BDBD631BBEF476073EF5D5933D7895B6BD1E2377BD936CA23D9C1086BD43EF3E3D595E473DA1E6E3BDE961353D5235313C70191E3E2AFE82BD32233ABD64F71B3E21D213BEFF40513C9C692E3E9853A2BD3E8A2D3E35A0203ED368283EFA2F8ABC91C1233E4CBF9DBDFDDA77BD51EF883D96F5183D4595C73DB3062C3EDBA1E2BDC124C03D2940723D0300BF3D32ABAB3D836D87BDD9110FBE97E2103E8572CEBD0E76E73D68722CBEC088FABCDD94F53A9E90FA3C4F1D6A3C4C29643D823EA1BC6954313D4722333E0342EABD11211EBCD1328ABDECD41E3EB3F51A3ED8F59DBB23FD7ABD02B1DFBDC886013E4C7347BC597C2A3EF674CE3D72721E3E262C0F3E9D44EBBD64F0533D601F96BD71A7B53D0A3482BCB5BB7A3C9E63FABD18C821BE7F55883DD743283DE0947B3C0BE5F53D972D97BD4C84803DA165C7BD5E07163D494E25BD9B8BFD3D5A4C1E3E37381D3EC949023CE07DD53D05DD34BEAB5ED4BDD068013D9338813A061D0EBE153EA0BD7717A9BDDB5833BE931C8A3CB2CCF63D31F0923D3904ACBD483926BED00A12BE9DE5563B1C0DF93DA09D92BD6400C5BDC221C1BDD2BA7ABCE6E72BBE51BD1FBE9831323E7DA9ACBDE49802BD97BA41BDCF061FBEBB4CFFBCF4A65D3D300293BD61E1F6BB26AC5DBAA43434BEBA8C033EF538123E07D7F63D2AC96DBD2730BD3DE09929BE892033BD154413BD29B57FBD680E983D3CF7A4BDC2D8A7BC6D1451BDFFFD29BE3026EFBCDB6819BE331BD33D0A7FC13DD593293EAE2573BD9D48133C0AD70D3D65B2343EBDEC253E8B5EBBBDA3071ABE8E2623BEDF57AEBDD932183E5D2E733D36A82E3EE02C063E65F5273BF661E0BDF7C3303E6035113EFABD9C3DBCC4C5BD719A0E3E1ECE833C6A64EF3D581A973DDD3EC03D12D71EBE5EBEC8BDF623D93DEED916BDB07B1DBE6D9E243E6A897ABB7F06123EDD7C0DBE9D4B793D5F5E88BDF75998BD490517BDD40186BDFD61C63DF59209BD8740093EE538253D13C3DFBC021DD1BD28C125BEC13A53BD2FA127BE792606BD4A5A3D3B36A63ABCEAD6B1BD2347FB3D94E4CB3D666532BD290B8FBD329CE33DC17D1D3E8FBF25BE8E711CBD536486BC7E1483BDB1891A3EB1E8D5BC1B7A193E6F17653A4B159DBC812DD3BD",
      torch_tensor_32_16_torch.float32_1: "0x04000000880E8EBD14DFBEBD40E5803D689AB53D1026FABD300AB53C745C143EF0C4CBBCA8D19B3DB8F976BDB074B33DE67139BE0E8916BE74F101BE4C446B3E64C589BD00F032BACC0FF8BDF08F7F3E0E077A3E601241BE10884FBED40B42BE00089EBAC48282BD4E9027BEE0A3B7BD1877413DF4C105BE88E6623DC8D16ABDB018F8BDC8AE0C3D847F523E88132DBE00323E3C20CFBCBDE4367B3E26E272BED26A75BE30427C3EF8F721BE2053443D40C1B0BC78B657BD48B564BD3CAC223EC0C6433CCE3E79BED82117BE7C8AAEBDCAD2003E8EAA25BE2E63713E281364BD18DF37BD4297483EE6AA003E6A1E593EEE14143E34519BBD54D929BEA06098BC0EE0533E5CD6ABBD1E686DBE24E2D13D6C35793E00C291BD5AF953BE103568BE904E803DF0129BBCD84601BEA8FB4E3DC06FC23D069A4B3EFCC0463EB04619BD7EBB61BED85367BE48066F3E1055E23D402FDF3D207F5DBE5E0F6D3E1485723EDA21673E30F557BE8830C1BD4A1130BE566C723E04FFDBBD84C1E9BD281F063EE8D8ECBDDC2BFCBD4024B3BC50DAC4BC226B47BE466B553EB4DAE1BD309DB53D24AA5E3EE21A013E50FA103DC4D1593E08A7093D54E1ECBD062D723E605C723D38C679BE18C391BDFE602EBEE272603E001C29BDB25969BE80BE80BC74C5203E9004853D8CE5A13D5034BE3C18E2BE3DE87F79BD78ACCBBD0E496FBEB0DA40BEF0E6DD3DBE9417BEE0E8123D106DA33DA001913C40FA25BEF0D1743E26DD14BE668F523E6EA64BBE585276BD8A410B3E7C31D1BD0E0D573E062B30BE44FB56BEE0DEE6BDB087253DA8B66B3EE46DF4BD0C1BB73DAC5C80BD28115EBDD83C3C3E7A6546BE6086D93CA8BE703EC8B50CBDA6C4463E84AC9DBD00124E3EF6A277BE289513BDA8DC33BD78EEA53D24DFC83DA68F443EC88F18BD606D22BCCA4F2F3E90888ABD106B603EAA722ABE209DDDBC00005CBCA075E43D66052F3ED04E22BD4E1754BE28B1FD3DCC27993D88ABCD3D0AEB1DBEAEC2243EC078723E30B5B13CCC1D6FBE9CB5333EC0CF3DBE98636B3D30CE143D7CA2EFBDB046B23D8AF964BEC839693D9C4A22BE3075DDBC48B7033D08195A3E1C49F4BDBA00243E281502BDBC29F3BDBAEC5EBE7CE26ABE28037A3E98627FBD20974C3C3CCF8A3DEE022E3E487D5A3ED29E4F3E84AA3DBEE00F24BD1E7C17BE1C4412BE68E6723D3C4B703E26154DBEAEEE1A3E3CBA04BEE87247BD92344B3E309967BD707BBA3CCCF332BEECEA593E505F04BD683C3BBE3CEB953D3C0536BE4C234BBE6086793CCCF74A3E48E390BD40FBF03D7AFC5B3E78CB293EA24906BE6080E0BC601EA1BD00DB4DBE00A0D838969F403E1AAF573E7014BF3CF092683DE8A7DDBD5A3D413E2C0CD5BDC4D431BE78B01D3D5271193EB4CE66BE6A6A673EAC2EB83D5C5B33BEC8935CBDB8195E3E7E6944BE5CA595BD08EDA73D1C4760BEB8560C3E9C42053ECAC51E3E4A3623BEECF97E3E38BF17BE3E937F3E46AE75BE9C1664BEF83B1D3EE00AD63CA04B6C3C1CC30DBE7CC5D6BDD0B395BD406279BE20DD543C801A353D00F05DB92057A53DE6E7723EF421883DD86DBBBD40B6D2BD4CCA23BECA7631BE40EA24BD401C35BD04C5E33D00D9DABD8A154C3E50A133BE00443A3A9E1F663E06907E3E884A14BE7067363D50EAF13C540DF0BDB4E4B0BD60AD8A3D740332BEA0F4283D188EDD3D90C3C9BDE6A4543EA0C786BC084DE83DB8847D3E90809CBDCC1C0B3E6C7292BD289415BDD8892DBD0093CBBADC6AC1BD2003703DC0561A3C9A46223E58434FBDB05FCD3C8475BEBD5E6356BE8C30CF3D6807033D340CCDBD181CADBD20E6853D102839BD324A273EA002683CB466C13D9413DF3D50417BBD4086DD3D32E93C3EC07D3C3CB863483DA0D4143CFE3E313EFC29D8BDF61408BE181BDF3DE8CC5EBE8056833BD876EBBDF6F7283E94586EBE9C381B3E7C467D3E40324F3D907388BC5AFE7B3EECCDDABD101DA4BC1435E0BDB05A0DBD188E5E3D50C4083D706841BD8EF57FBE60BB513CC0A9F2BB180C1A3DFA28443E9CD5783E5CE117BE60677FBC1825CDBDF8F06BBEDE473ABE8A45703E7E43153EBC82093E30450E3EFA624BBE5014D73C50436E3EB8DE0EBE74BC633EC492863D6E1B343EA055DBBD840AEC3DDCF062BEF00982BC38C7AA3DC48B993D0E39563E6A8F7B3ED6E5683E5CE02B3EE0FB333E602004BD02AB46BE7C11BEBDF0EAE5BCC6560ABE18DC023ED8B9B33D7039253DB05B773D40E2603E887CBA3D1A7F60BE52D339BEF0A9E13DC88C0B3DB8B2F93D1CAC7FBE2A416CBE68FC1C3ED2BF233E249B67BE0059C23D68E547BEECDE413E24A9A03D24217D3EF8697CBEF27176BE06152D3E6048633E98D81C3E4A322A3E189F57BEDA4B393EA0B371BE68C3643D5CB027BE345DCBBD8851353DE44EC9BD300522BD9EA472BE246071BE7454C63DF4B7D8BD6CBF1BBEB006CABD2C4C51BE7EA54CBEEE2E193E281C023E8066083DACD70BBEC857AA3D8003383CCCF436BEB85A5C3D6819693EA0CD7BBE7C907EBE3033033D12C6403EFCC51BBEA06B613DD8F6333EA4DB9D3DC89A5D3DF86A7F3EEAC6263E38FB0FBEA005B13C88C8023ED2C4613EECB37EBE18A00A3E60A694BD3EAE7ABE284D633DB25E0BBE001D113D0C3526BEBEA540BE60C6ADBC74FEABBDB2B9153E2093B03CB0D2473E90E63F3DB0A3A4BDBC652D3E80D35F3C4032403DB8ABA4BD00326B3A40E344BD901DAEBC2CA647BE0085C9BAC87D54BE404B5CBD245D143E7A0232BEA88E2CBE68097ABD4C5B8CBDB0592D3D00002A3D14D1013E7A5A30BEA08790BCB62D0F3EC66E5D3E706495BC742014BE4C2E933D44C9113E9CEF1FBE1C8E14BE984DE23D",
      torch_tensor_32_16_torch.float32: "0x040000000054F5BA5E54093E16B352BE80663CBEF432C5BDEC4B893D404FA2BBCEFA4A3E70BFB5BC4C7B873DACBB9ABD704849BDB89174BE528B29BEE80ED3BD00BB173C6069CA3D189B193E8C8D2DBEFCF4DEBD98F7B93D4E94543E48BD52BD5C913F3E400D25BD10B5D83C4ACD673ECE7B6DBE662921BEE09E81BDDC93C7BD282F5D3E1AEF25BEC0B0EBBD1ADA32BE76C26FBE047015BE9E0E5C3EBC76E43D0027F83D406A573C3A3F03BEC03E2D3D9E066FBE1AFA38BEC6F903BE2685213E2619163EC811E3BD20CB13BC40BA233E827F7E3E2434CB3DC8550A3DFEA42B3EC0BB16BEF8D03E3D6C7A46BE186E31BED23E04BE8CAAE73DF8E7CD3D6AA417BEC8AD9A3D6E890C3E203F01BD40641C3C00446D3D00D11E3E48CF753E964745BEECA1BBBD9838C93DD01B543EE8C55E3E22E2613E78CA4B3DF89C5EBE9066BC3CAC2720BE8C946EBE3E74633EF0A6423EFE5D7FBE08AA3F3DC8802CBDB88228BD1C5FEABD8CE4C43D34A117BEDCB1BB3D1676013E5C43373E4871BF3D4A5F7DBE001126BE38A6FF3D1853563D96B347BEE86813BEF2D4703E547F2C3EB03EDFBDD4DC80BD78DD73BE803E93BB78C840BEA27745BE20B061BCA0BF193DF4ADD1BD98E7173E38C91BBE6849683ED06F2F3E64E157BE88DB7EBD80D2383C1867153DD0DD723D5CECC83DE059753CCCD1F9BDD445F23D569175BEA0BB17BE3C2B80BDEC66F9BD5C1DB3BDBAD251BE00D259BDF8E25A3D76C626BE403452BC0042373EF088D2BC80ACE33BC0ADB0BC103D4F3D60C6223EBA7E723E0693223EC40C733E601D94BC66F865BE40BAF2BDCE4F2E3E006BD4BADC7CFEBD022D44BE00946FBEEC1058BE70B44FBD56640C3E74670A3E02E576BE2EB01F3E8A5248BEF07B58BD1C9ACFBDF03C45BD100E49BDBAB865BE440A5DBE283C20BD80E1533BB896E8BDB8DEC03D3A6A66BEC0368ABCA221613E38D7D0BD362B673E386CB93DAE0767BE74F8213EF053ECBC708FE4BD14B64C3E54DF4EBEB0C2DB3CC06456BD16D0363E08EC8E3DCC04F63D40D1B43D003F76BD505A57BD00F752BE4CB60A3E26424B3E5C292F3EAC9334BE60AE363C907634BE88EC0CBE302C15BE34F9AE3DC48D18BE00BAB2BBA04F2C3C0406253EFA8341BE44BF2FBE3CA614BED62E333ECC0BB8BDE0EE573EA024B93D40AA013D00EDF3BA086D4ABD407A003D30D369BD003EE6BAC0A7023D983E48BE7A2D06BED8B74E3E86C14FBE200F93BCC03E7D3E10F4B83DC0F0E73B26DA5DBE2CA2FD3D085836BEA85691BDCCC8ABBD38A417BD8036333B9626533E80ABFF3C204C653E30991C3EC6D821BE54A2E53D24F734BE9CFFD8BD4097963DF00EA93DF20E403E28D2A4BD00D4D1397ACB033E5A9377BE4215393E30B153BE00D0613BE0182EBD0AD406BED857073DF2B0533EE8AA95BD56FC17BE845BBDBDE6BB7DBE1C1DE73D20E5F5BDD0D62ABE627B13BE5230133E2492073E507C443ED8B6B93DC4FCAABDD4138FBD9842973DDE70523E74358B3D1C40F2BDFCADF0BD420A72BEB03B5D3DA8A90FBE503E64BEFA7A603ED03F26BED0FBE8BC48AF923DE07D023CFA412CBE2CEE4EBE980D4C3E30BF263D4662543EA8A4ABBDF8CF963D182A6ABD602736BC52EA1BBEAC28AD3D80E0A13D40FDA8BBC04C66BD58CE1DBE1409313E94923EBEACBFD13D6C29ACBD0C06F7BDE0F4373D22FB04BE40EF6B3D1018493DCA133EBE987E2A3D6413DA3D5CAACA3D58E600BD9ADD51BE90DA1DBD50D2B13D2CD1BABD7458C23D867C2A3EBAAB05BE8093213B24B6D33D9084A03C9012AB3C70B9FF3CFA4049BEE0F2A03CB445313E64AF663ED876163E1838093D7C1CEF3DDC13F9BDEC2454BECA235CBE5A637F3E8E81223EB2F430BEF450C83DAA52413EC2E67F3E58D85F3E4456463EF0C26ABDA0AEB3BD4230523E0A750F3E300E1ABEFE25663E9060F73D008E0B3E6A7420BE88E4923DEC7CB3BDFC06483E584238BDF853C73D80E2353DF8D6D93DE0FDADBDF4A2F93DFECE32BE8846673D20352DBEBA8D7CBE10954DBEB61A4A3E50810A3EE82E703E48164D3EA09E64BECEB32EBEE87525BD324126BEF8C3313EBA8941BE38CEF9BDC45177BEC65711BEE28D523E429A513E2441373E22AA453EBAA1633EB01A83BDF447E13D0414643E1461A93DCAEA7F3E18C7043E58241F3E2C32B3BDF4ABF53D2054EB3C888C74BD4A4F10BE56A50FBEB2FC44BE4EDC2B3E96FF353EA016E9BCC42414BE22DD453E8CB5233E703C983CB8BBF1BDB8466B3EAC60D13D5A5742BE6203753E5266423E8C9EBABD5CE90F3ED67411BEB87920BDB25E593E403E293C400C35BE9420ABBDDCFA8ABD208F45BDB0FEC33CA2C16C3E204D5B3C8C101EBE00F0513C587FF53DFCF8FD3DE0F769BEB03C37BDB83E3EBE8876DABD6078B83D18CB35BEFC52BE3D8649593E3053863CF09E2ABE2071B7BDD89A5F3D462743BEEC5DFE3D246A68BE521776BEC0BE78BE68BB4FBD90242C3E724C72BEAEC8543ECCCFCCBDE8F4953D20CA3A3C10D766BEE84E543E6ED7093E80767E3E9655013E48FA28BE48A7553E20235C3C80CCF23DAC444DBEC84393BD545C7BBE906BC7BDA0E85C3D5C0049BE1035A33D2C6C093E18A70E3D0C492BBE5A7B46BEE4F59DBD20BFE03D7A847C3E1A35133EB09FE6BC0084B33DF0267BBE62A65ABE3CE7EE3D960011BE2C52F63DF8B734BE6499FDBD48DD52BE5A97053E60AED0BC9404453E686E1E3EDCA70D3E20B6033C944C9EBD68A65EBD1817083DA4CDFD3DDC5933BEEADA563EE0ADDEBC9A8356BEC4820ABE6A83623E741E6A3EAA206DBE6E8E343EF84B003EF887173E24B6583EA6F809BE5CADA13D0487D13DE84A97BDA857AB3D2C4F93BD60461E3E",
      torch_tensor_16_torch.float32_2: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F",
      torch_tensor_16_torch.float32_1: "0x0400000040FEECBCBAF152BE963D50BED078053D1EE579BE9C55883DACD36BBEA42132BED87954BDC84B74BEFEC04E3E56C1513E5AB705BEF081563D94F6023E28B3A23D",
      torch_tensor_16_16_torch.float32: "0x0400000098CDE53D6A336CBEA0EE483C209184BD56FB253E6042AC3D4435CD3D2AEC193E104165BDE03683BC7E604D3E4E554EBEC6F330BE50D2953C3CD1CABD00956A3CE223623E6069EDBC42465ABE64BEE8BD161A6B3E40F660BD2C80E0BDFC76E63DE088FD3CC0B561BE8231553EF228103EEA825E3E040DE03D709FACBD1824A7BD6420F83DA08146BD40C2483D9C0F78BED017FDBD602EBE3DA0ED49BCF424F6BDEC4C5FBE0EB4223E60E24DBD48877BBE1CFC763E2027F93DA41F19BE3AD63ABE4660773E00D1883AD2F619BE7A50133E584C55BD504B8C3CE85B05BEA6D458BEF2032ABE60E0E0BCA25439BEDC507C3E8053313B8802C4BD4C5ACA3D2CF662BE26F102BEC84EC03D7E8359BEAC2EFF3D2025AC3C647455BE0A107EBE64D1A13D9401F23D40B44CBD905E62BE708B13BE20ABD93C4004153C680F833D5810353D80B256BC1619073ED052783E4833553EFC9E683E3CCDACBDD0C0AEBDF082E2BC7C53973D283FCF3D008DB6BC6C5B25BEEA2641BEBA74763E78A789BDB0690ABD68E41CBE3CD4FDBD38E9603DC0A5D73DD867CABDF873BCBDF2CA4A3E22D803BE6AFF3EBE90C21FBD6698733EA0CF5E3D487D0D3D6000FFBCB6F81F3EF4C5FDBD20922D3EF8E9713D00B4E33C68F80C3DB4E11DBE08223E3E0674063EDA3848BE5E5B6EBEC0CD83BDFC122A3EE412FCBD30456D3EEAB500BED43E67BEF038E13D4AB61ABEF06B21BDE0B19FBD80BBA2BC4E125FBEB4CD6ABED018DC3DF011E8BC506D1ABE40B0D0BBD6A869BE10E8873D7C26F33DE645783E6A8E50BEB055F8BC0EEE0A3E2C9D6A3E082336BEA894D93DEC62D33DBE551A3E947D30BE92AF363E3402DFBD9A941DBE90524B3D2EDE583E5A8729BE32AE083E708CEABC1473A33DB2B2473EB4048B3D228554BEA0269ABD983D4B3D8AF557BE603D2A3DCC7609BE408C4BBDD429B73DAA084EBE0E5B24BE8086E93DC4317DBE1C2D303E726545BE00E883BBE835523D0408CA3D14E41EBE78CD093DF075DC3DDA925B3E14A740BE548DFEBD6827953D207E03BC78C12CBE6C7657BE564F63BEB22233BE58FED9BD2AC431BE449360BE60DD9F3C0022163EBC66F1BDA0CBCC3C00FA49BB6C53EF3DAA8931BEC076423CFAF26E3E5EC3363ED4B97DBE08271ABD00BA183B780FA9BD3C3028BEAC2132BE881A2A3E18C2A5BD20CC83BC903C963D5A211DBEC08AB63CA245183E20AE15BEBCF5943D40E70BBC0CC20C3E601B2A3E24D6873D0087F73B665F5CBEE0DACB3D12131C3EACF8B9BD7C317EBE12744F3E905C70BDC0DF4C3D70ED8FBD3842233EE8AB793E8078203ED8F0A2BDF866333E34D2F93DB0CEC73CFC334EBE6CD9DBBD72487DBEAE382B3EBC0D7D3EA21F153E0C98A33D7803723DC46F763E60C901BE34E4ABBD5CDB65BEE0CCCABCD07B8C3CA8278C3D5C1832BE",
      torch_tensor_48_torch.float32: "0x040000007C8F72BE726165BEDA3A143E702D17BE0A1A3B3E9C889F3D3C85803D9E5E4B3EAE216DBEB2773B3E580AA63D4E8C2BBEC826793DB4B18EBD0883CDBD30CEDDBCDC63F1BD16DB5F3EFA565C3ED079DABCCC0363BE20937ABCF04F873CA41D2B3E00C9033CFC03953D04DA873D3A4111BE1CCB1EBE1ECE64BE00A900BBDC949E3D609F91BC947D783E405743BD020C27BEF8AA2A3D542F90BD28610CBD1A0D783E800CEBBB6EA05F3E28C0083DA479BEBD54B03B3E32D311BE2086073C282B663D",
      torch_tensor_48_16_torch.float32: "0x04000000483EAABD48FBA43D107AE23D80BC11BC82ED733E9E2F31BEC44EC43DAE92663E380E32BDA03D4B3E400A873B4CB43FBE20720CBE0893BE3D4491DDBD8848763D28F87B3E98EAAD3D00ACBFBC30F47F3D287E13BED41A57BE626F40BE6CCF56BE1025523D4075473D6895D9BD14687ABE2AAD0A3EBC4111BE58F42ABDC0A656BEAC6C10BEFC95D53DA8856EBE3AFB11BE52EE3F3E0E4A03BE6412D5BD94C18FBDECDBDA3DA0ED27BEF057CD3C281AD13DC0AB94BC8828393DFA4943BE9479E73D7859BF3D487100BDC6AD53BE98C9CC3DF60C273E101B33BD2C53F13D08C7BD3D8CC8CCBD402C8EBC0ED57E3E00B39A3A18CE4BBE705B95BC5CB7FE3D0021A7BD201006BE22E3523E506D073E68F82DBDA042513C209AD8BCD0BC6D3DE091113C20EA1ABE88B83D3D8042D63B1069843CF41DC3BD9C2F833D6E034FBE740C993D86B90A3E9063E1BC60DC46BE003C6EBA0010BA39863C5DBE4C1135BEC8C86C3E0C713F3E40E00D3EA258313EDC19C53DEC12103EEA8D293ED8366FBD482C02BD368A363E00D0BCB8649326BE8A8046BEAC2C0F3EBE0C543E10D0463EC0692A3D3AB6303EC80A6BBE427038BEBC5476BE74414E3E804014BB08C2EBBD443FAD3D90A8BFBD222F24BE407AC53D407E3B3D8A5337BE129E28BEB00FF03D0EA8423EC0B8A63CC09500BE503BF73D5897323D6A1F60BE46E625BE4021603D00681E3EB07CA4BDB491F73D488B1EBE9AF9743E4A69363E78CD3F3DF4C8E33D9C41B23D9C1017BE00DE0EBBB887883DA02167BD727D753E2472C5BD36A064BE40C0F3BDF8966DBED2F4523E70D7E5BD601D34BEE062DDBCB67E2CBE44BA05BEEA82023E243440BE8C74F13D60AF3A3E000013BAC458E33D8E660FBE12A2473E64B0783E0857733D6049693E1E407EBE40DFE0BC30764B3D08835EBECC27F93D7021C3BD742EB9BD341D4BBE9050D13DC4453ABE704C59BD4C72E33D4CDB403E608D673D74FFBEBDC8B3DEBD3AB00F3E98FD3D3D7880573EE0CFC03DA23A4E3E7A494EBE3ACE4D3E943DEBBDF40D89BD0021C43A580840BD988D4A3DEC1E643ECAF418BE90339E3D90BF4DBEA8C8203D4EE5523ED49D2C3E943A5B3E3A940A3EF070A9BC74AE853D0CF1D5BD744C593E302E003E1C5F3BBE205A5D3E002073BB801336BC78208CBD141687BDA0014D3CFCF3F9BD0A226EBEFCDD03BEF0C54BBD2651413EE8533C3E0C6219BE80461DBC88C593BDB2F308BE581134BDCCA6B1BD62170F3E98EBFDBD988B1D3DE87610BE3CCC9FBD8087493EFC5BFBBD804B76BC147E743EA83DAF3DC04D02BE04B419BE908BB3BD1855A0BD08EBDE3D20A963BD82E8573E66760CBEB41AA0BDBC68BA3DA2744C3E48E3743E38E6233DA0A62C3CE864E5BD12A5103EE26314BEB89386BDC6F655BE961A76BE78170F3EA0228B3CA4134C3E04B54B3E3A56063E44E6CC3D74DF84BDF0F6073E4C34F63D403EB13D407AECBB60F4183D0063913A26C939BEC0B56D3D7C323CBE506CF83DFA8618BEBC3EA7BD50D1F2BD4C104A3EAC4734BE94B7023E4A64003ED402353EA048803DDE8E0B3E365E4A3E20B4493DCC16AE3DD42C48BE6C5589BD30B2B93CE021F83CE4E3B4BD50C87DBEA02685BDBC03C43D1E6F5C3EEC2C67BE4C72F43D66E972BE32D074BE905120BED84007BD9CFF8E3DDCB042BE8E3B453E7880673E00037C3C4061503E50CAE7BD648BCABD602404BD80C6DF3C049532BE22FD4CBED041CA3D909F933DD46F7A3EC0BFD0BDD0CEB43D989CCEBDA0BFFC3D00E662BC5CC63D3EC0390E3EBC14553EA88E033EE0E2193C1E9D5C3EA85E16BEA674713EEE287A3E6E8C743E782AEFBDCAA407BED092813C886F9F3DA26A003E5C3BD03D36FB593ECC4680BD40F9A7BD5C9FAB3D78AD8E3DF65415BE9017C63C325E42BE7C3496BD3CF2C8BDC467603EC87166BE182617BE7E877ABE1021813D560A45BE20A7A53D08D231BE1CFD23BEBEC802BEB0AB193DC63B6B3E60CC6F3ED0B99ABC4EC07ABEEC26A9BDFC20C3BDE8CC59BD1CA1C33D02D4003E0402E33D1C43923D9C45CFBD00CE2DBB6852023D28C302BEE034B7BC50A6FFBC40DF71BE568C2D3ED00ECFBC3C4D5DBE5A8A4A3E38BF09BE4045B53DE0E07D3E409D3D3CE44D933DAC6ECB3D867B413EE0179DBD5A0E10BE2045A0BC8034483E4017B03C28DF313E00A0F3BA88179D3D606D0E3C4061DE3B569D73BED0CD5FBE2040AA3CF467FD3DFAF72B3EE0B8313CB0D1D73D2C23D63D1AFE5CBEC80161BE147D46BEC0D78C3B7EDF21BEC0D8A3BD703419BD48C3C73D706C6D3D2A7C6D3EDEE8663E225123BE00764EBA0819293DD47C5F3EF8AD9EBD9437C9BD302A22BEEEA23C3EB40D91BDC4C1BFBD8E262D3ED88F6B3E609C2CBCBA7434BEC295503E401BAFBD3CF1EBBD60F933BE203DF6BD827D48BE50C413BE8C3469BED8634EBDCCDCCD3D0C5642BE000CB7B958CEBCBD4CA7F73D22BA5D3E98BE07BD40D800BE84B344BED46716BE84D3933D30F36A3D12DD093ED82718BD988A033E861364BEA8A2893DEE85783EE05C7DBE8AE504BE22E2233EE01920BD887508BE322D1C3EE048893CA06D203C0C839BBD6AE1403EA2000E3EE870373D30461C3D3860043E947D1F3EEC05D2BDC061E0BC90C7E03DB01AF8BD6E5F6F3E1C5C2FBEC842EC3D54E337BED462A43D14CE323EB0E2F63C5044CDBC3CCB223E8AD137BEE4B62CBE1A305ABEA0941DBE009ED43B0C2AE8BDC021643D20380A3CD00E553EE401DEBDEC108CBD1E51293E247681BDD217753E305BCBBD007033BB489D72BD38DFEE3D882EC43DC65308BE66B0283E702282BC2C7981BD003FA5BB8029323EF61E7B3E6822F93DA02E333D0A13273E181AD6BD50C905BEBCDB93BD78B025BEE024DC3D008AC23C3C2CAFBDF0EACFBC006EA2BB92805B3EC885643EC21445BE78A5BB3D24B5C53DB0C5C33D809A0BBD8C0B803D80D6803D1C2A793E865B75BEA44AC2BDC03C2CBE205BF8BDE00C493D56211C3E3E9741BE6481263E5CD6553E505EFCBD40BA323DB66C03BEC0535B3DF85FEDBDBC73C7BDE25E2BBE7A7A55BEAA4A4C3E805001BD8043E3BB8CCEFEBDCA6E323E108712BEA815CFBD5CD647BEF24357BE6E46633E9EAE45BE305F0DBD203494BD108ABB3DB4F1883D4E3F44BE34E8653E88027FBE308FCA3C1019ABBC684D6DBD9C742E3E2425583EC863053D80D6B4BDB6523E3E48D6203E30EB373DB0098CBDE0AF2C3CD82B643E3018DE3C70CB49BD66BE58BE9A2F09BE62E4383E203C10BCF06188BC485AC73DE86D28BE10598ABC940090BDCEF1053EC456503E8EBE203EBCDC3E3EA6C964BEC0C4B5BD1084F23C506F59BE40E48A3DA6CD27BEFC65DB3DB6314F3EB6FE5ABE6483563E60E6EE3DA0F028BE9809753EF8B75DBE20582CBE34B1FEBD406A4FBC40E1373DC84196BD1EA672BE6067ECBC363B423E9C1A453ECC26003E68AC143D20707E3D545A45BE3C54CF3DC6C77EBEC870D3BD588D86BD32FD3B3E40CDEEBB8438E9BDD8E6323DD46B54BE488E87BDACCC8D3DC0A287BC9014D7BCFA751C3EFC7642BECE4201BEFACC773EC0C34B3D00CC25BDBE9A043E70011A3E901C2BBDE844D5BD706127BD58E9B93D10BA02BDFEFD143EA4C350BE1434FBBDB228433E6856063D60344E3DF864A83DD8F671BDB4C0CCBD7CE2923D24B287BD9081D3BDD849073DC0AF773DD0EAB8BCB0212DBEC0D41ABD0E1511BEB2BC063E22A029BE3A1E4C3E70ECCB3D98375BBE54FA3D3EEC2A7DBE80256EBCDED51FBE003B5CBE70EACA3C683FF8BDC40B393E7E3E49BE607C543EAC711A3E5A38603E18EE95BD9EEA1CBED4132ABECEE1543E08A8FEBD402AFCBCF8D51DBDA82A303D7C1152BE406C4E3E9C6C3DBE8CCA7B3E6856C8BD7491E4BD58C00CBD9087973D48BB3DBD1A807FBEF410343EA4907D3ECC28013EB2807A3EB88B8B3D107BA0BC1EE74BBECABE5FBE564130BEFCE781BD1212153E343ED3BDE0151FBC803A67BB805727BE40C2DDBB862E773EF29B4C3E7AF9423EA0FCC9BC0049913BA8F30B3E084EAABDB47FCFBDDE075B3EA0D8693C58DA2CBEFAB4573EF0F5293D88F9083EAE565EBE80063E3D20951C3E38BA13BDF68211BEC0D04C3E5824EE3D0CD2913D402C723D80CFB43BB8CE123EB8DA5FBD6CB116BE9881C33D7099883D7CF1C23D4079E3BCA8E307BDE0C5A2BC6C01873D9E7144BE729B6EBE9C96BF3D34290CBE9048ACBCE8F08D3D28A00F3D9208253EC03A063D60847D3D8051B7BC0827173DECBCBB3D9CA52E3E269072BEC447D5BDF8B765BEA821CCBD680D1C3E",
      torch_tensor_16_torch.float32: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F"
    }
  }
#-}
