#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d2)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0) -> (d0)>
#map5 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map6 = affine_map<(d0, d1, d2) -> (0, d1, 0)>
#map7 = affine_map<(d0, d1) -> ()>
#map8 = affine_map<(d0, d1) -> (0, d1)>
#map9 = affine_map<(d0, d1, d2) -> (0, 0, d2)>
module {
  func.func @main(%arg0: tensor<16x16xf32>, %arg1: tensor<16x16xf32>, %arg2: tensor<16xf32>, %arg3: tensor<16xf32>, %arg4: tensor<4x6x16xf32>) -> (tensor<16x16xf32>, tensor<16x16xf32>, tensor<16xf32>, tensor<16xf32>) {
    %c5_i64 = arith.constant 5 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense<0.000000e+00> : tensor<4x6x16xf32>
    %cst_1 = arith.constant dense<1.000000e+00> : tensor<4x16xf32>
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<4x16xf32>
    %cst_3 = arith.constant dense<1> : tensor<i64>
    %0 = tensor.empty() : tensor<6x4x16xf32>
    %transposed = linalg.transpose ins(%arg4 : tensor<4x6x16xf32>) outs(%0 : tensor<6x4x16xf32>) permutation = [1, 0, 2] 
    %1 = tensor.empty() : tensor<16x16xf32>
    %transposed_4 = linalg.transpose ins(%arg0 : tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) permutation = [1, 0] 
    %collapsed = tensor.collapse_shape %transposed [[0, 1], [2]] : tensor<6x4x16xf32> into tensor<24x16xf32>
    %2 = tensor.empty() : tensor<24x16xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<24x16xf32>) -> tensor<24x16xf32>
    %4 = linalg.matmul ins(%collapsed, %transposed_4 : tensor<24x16xf32>, tensor<16x16xf32>) outs(%3 : tensor<24x16xf32>) -> tensor<24x16xf32>
    %expanded = tensor.expand_shape %4 [[0, 1], [2]] output_shape [6, 4, 16] : tensor<24x16xf32> into tensor<6x4x16xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %arg2 : tensor<6x4x16xf32>, tensor<16xf32>) outs(%0 : tensor<6x4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<6x4x16xf32>
    %extracted_slice = tensor.extract_slice %5[0, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %extracted_slice_5 = tensor.extract_slice %5[1, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %extracted_slice_6 = tensor.extract_slice %5[2, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %extracted_slice_7 = tensor.extract_slice %5[3, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %extracted_slice_8 = tensor.extract_slice %5[4, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %extracted_slice_9 = tensor.extract_slice %5[5, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_10 = tensor.collapse_shape %extracted_slice [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %collapsed_11 = tensor.collapse_shape %extracted_slice_5 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %collapsed_12 = tensor.collapse_shape %extracted_slice_6 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %collapsed_13 = tensor.collapse_shape %extracted_slice_7 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %collapsed_14 = tensor.collapse_shape %extracted_slice_8 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %collapsed_15 = tensor.collapse_shape %extracted_slice_9 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %transposed_16 = linalg.transpose ins(%arg1 : tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) permutation = [1, 0] 
    %6 = tensor.empty() : tensor<4x16xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %8 = linalg.matmul ins(%cst_2, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel"]} ins(%arg3 : tensor<16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x16xf32>
    %10 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%8, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %11 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%10, %collapsed_10 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %12 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%11 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %13 = linalg.matmul ins(%12, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %14 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%13, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %15 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%14, %collapsed_11 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %16 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%15 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %17 = linalg.matmul ins(%16, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %18 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%17, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %19 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%18, %collapsed_12 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %20 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%19 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %21 = linalg.matmul ins(%20, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %22 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%21, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %23 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%22, %collapsed_13 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %24 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%23 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %25 = linalg.matmul ins(%24, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%25, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %27 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%26, %collapsed_14 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %28 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%27 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %29 = linalg.matmul ins(%28, %transposed_16 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %30 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%29, %9 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %31 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%30, %collapsed_15 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %32 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%31 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.tanh %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %concat = tensor.concat dim(0) %12, %16, %20, %24, %28, %32 : (tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>) -> tensor<24x16xf32>
    %expanded_17 = tensor.expand_shape %concat [[0, 1], [2]] output_shape [6, 4, 16] : tensor<24x16xf32> into tensor<6x4x16xf32>
    %33 = tensor.empty() : tensor<4x6x16xf32>
    %transposed_18 = linalg.transpose ins(%expanded_17 : tensor<6x4x16xf32>) outs(%33 : tensor<4x6x16xf32>) permutation = [1, 0, 2] 
    %extracted_slice_19 = tensor.extract_slice %transposed_18[0, 5, 0] [4, 1, 16] [1, 1, 1] : tensor<4x6x16xf32> to tensor<4x1x16xf32>
    %collapsed_20 = tensor.collapse_shape %extracted_slice_19 [[0, 1], [2]] : tensor<4x1x16xf32> into tensor<4x16xf32>
    %34 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_20 : tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = math.cos %in : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %35 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_1, %34 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %36 = tensor.empty() : tensor<6xi64>
    %37 = linalg.generic {indexing_maps = [#map4], iterator_types = ["parallel"]} outs(%36 : tensor<6xi64>) {
    ^bb0(%out: i64):
      %102 = linalg.index 0 : index
      %103 = arith.index_cast %102 : index to i64
      linalg.yield %103 : i64
    } -> tensor<6xi64>
    %expanded_21 = tensor.expand_shape %37 [[0, 1, 2]] output_shape [1, 6, 1] : tensor<6xi64> into tensor<1x6x1xi64>
    %38 = tensor.empty() : tensor<1x6x1xi1>
    %39 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_21 : tensor<1x6x1xi64>) outs(%38 : tensor<1x6x1xi1>) {
    ^bb0(%in: i64, %out: i1):
      %102 = arith.cmpi eq, %in, %c5_i64 : i64
      linalg.yield %102 : i1
    } -> tensor<1x6x1xi1>
    %40 = linalg.generic {indexing_maps = [#map5, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%35 : tensor<4x16xf32>) outs(%33 : tensor<4x6x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<4x6x16xf32>
    %41 = linalg.generic {indexing_maps = [#map6, #map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%39, %40, %cst_0 : tensor<1x6x1xi1>, tensor<4x6x16xf32>, tensor<4x6x16xf32>) outs(%33 : tensor<4x6x16xf32>) {
    ^bb0(%in: i1, %in_51: f32, %in_52: f32, %out: f32):
      %102 = arith.select %in, %in_51, %in_52 : f32
      linalg.yield %102 : f32
    } -> tensor<4x6x16xf32>
    %transposed_22 = linalg.transpose ins(%41 : tensor<4x6x16xf32>) outs(%0 : tensor<6x4x16xf32>) permutation = [1, 0, 2] 
    %extracted_slice_23 = tensor.extract_slice %transposed_22[0, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_24 = tensor.collapse_shape %extracted_slice_23 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %extracted_slice_25 = tensor.extract_slice %transposed_22[1, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_26 = tensor.collapse_shape %extracted_slice_25 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %extracted_slice_27 = tensor.extract_slice %transposed_22[2, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_28 = tensor.collapse_shape %extracted_slice_27 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %extracted_slice_29 = tensor.extract_slice %transposed_22[3, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_30 = tensor.collapse_shape %extracted_slice_29 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %extracted_slice_31 = tensor.extract_slice %transposed_22[4, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_32 = tensor.collapse_shape %extracted_slice_31 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %extracted_slice_33 = tensor.extract_slice %transposed_22[5, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<6x4x16xf32> to tensor<1x4x16xf32>
    %collapsed_34 = tensor.collapse_shape %extracted_slice_33 [[0, 1], [2]] : tensor<1x4x16xf32> into tensor<4x16xf32>
    %42 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%32, %32 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %43 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %42 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %44 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_34, %43 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %45 = linalg.matmul ins(%44, %arg1 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %46 = tensor.empty() : tensor<16x4xf32>
    %transposed_35 = linalg.transpose ins(%44 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %47 = linalg.fill ins(%cst : f32) outs(%1 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %48 = linalg.matmul ins(%transposed_35, %28 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %49 = tensor.empty() : tensor<1x16xf32>
    %50 = linalg.fill ins(%cst : f32) outs(%49 : tensor<1x16xf32>) -> tensor<1x16xf32>
    %51 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%44 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_36 = tensor.collapse_shape %51 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %52 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_32, %45 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %53 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%28, %28 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %54 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %53 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %55 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%52, %54 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %56 = linalg.matmul ins(%55, %arg1 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %transposed_37 = linalg.transpose ins(%55 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %57 = linalg.matmul ins(%transposed_37, %24 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %58 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%55 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_38 = tensor.collapse_shape %58 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %59 = tensor.empty() : tensor<16xf32>
    %60 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel"]} ins(%collapsed_36, %collapsed_38 : tensor<16xf32>, tensor<16xf32>) outs(%59 : tensor<16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16xf32>
    %61 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_30, %56 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %62 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%48, %57 : tensor<16x16xf32>, tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16x16xf32>
    %63 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%24, %24 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %64 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %63 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %65 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%61, %64 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %66 = linalg.matmul ins(%65, %arg1 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %transposed_39 = linalg.transpose ins(%65 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %67 = linalg.matmul ins(%transposed_39, %20 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %68 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%65 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_40 = tensor.collapse_shape %68 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %69 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel"]} ins(%60, %collapsed_40 : tensor<16xf32>, tensor<16xf32>) outs(%59 : tensor<16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16xf32>
    %70 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_28, %66 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %71 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%62, %67 : tensor<16x16xf32>, tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16x16xf32>
    %72 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%20, %20 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %73 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %72 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %74 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%70, %73 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %75 = linalg.matmul ins(%74, %arg1 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %transposed_41 = linalg.transpose ins(%74 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %76 = linalg.matmul ins(%transposed_41, %16 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %77 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%74 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_42 = tensor.collapse_shape %77 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %78 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel"]} ins(%69, %collapsed_42 : tensor<16xf32>, tensor<16xf32>) outs(%59 : tensor<16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16xf32>
    %79 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_26, %75 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %80 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%71, %76 : tensor<16x16xf32>, tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16x16xf32>
    %81 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%16, %16 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %82 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %81 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %83 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%79, %82 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %84 = linalg.matmul ins(%83, %arg1 : tensor<4x16xf32>, tensor<16x16xf32>) outs(%7 : tensor<4x16xf32>) -> tensor<4x16xf32>
    %transposed_43 = linalg.transpose ins(%83 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %85 = linalg.matmul ins(%transposed_43, %12 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %86 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%83 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_44 = tensor.collapse_shape %86 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %87 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel"]} ins(%78, %collapsed_44 : tensor<16xf32>, tensor<16xf32>) outs(%59 : tensor<16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16xf32>
    %88 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%collapsed_24, %84 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %89 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%80, %85 : tensor<16x16xf32>, tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16x16xf32>
    %90 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%12, %12 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %91 = linalg.generic {indexing_maps = [#map7, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%cst_3, %90 : tensor<i64>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: i64, %in_51: f32, %out: f32):
      %102 = arith.sitofp %in : i64 to f32
      %103 = arith.subf %102, %in_51 : f32
      linalg.yield %103 : f32
    } -> tensor<4x16xf32>
    %92 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%88, %91 : tensor<4x16xf32>, tensor<4x16xf32>) outs(%6 : tensor<4x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.mulf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<4x16xf32>
    %transposed_45 = linalg.transpose ins(%92 : tensor<4x16xf32>) outs(%46 : tensor<16x4xf32>) permutation = [1, 0] 
    %93 = linalg.matmul ins(%transposed_45, %cst_2 : tensor<16x4xf32>, tensor<4x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    %94 = linalg.generic {indexing_maps = [#map3, #map8], iterator_types = ["reduction", "parallel"]} ins(%92 : tensor<4x16xf32>) outs(%50 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x16xf32>
    %collapsed_46 = tensor.collapse_shape %94 [[0, 1]] : tensor<1x16xf32> into tensor<16xf32>
    %95 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel"]} ins(%87, %collapsed_46 : tensor<16xf32>, tensor<16xf32>) outs(%59 : tensor<16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16xf32>
    %96 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%89, %93 : tensor<16x16xf32>, tensor<16x16xf32>) outs(%1 : tensor<16x16xf32>) {
    ^bb0(%in: f32, %in_51: f32, %out: f32):
      %102 = arith.addf %in, %in_51 : f32
      linalg.yield %102 : f32
    } -> tensor<16x16xf32>
    %concat_47 = tensor.concat dim(0) %92, %83, %74, %65, %55, %44 : (tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>) -> tensor<24x16xf32>
    %expanded_48 = tensor.expand_shape %concat_47 [[0, 1], [2]] output_shape [6, 4, 16] : tensor<24x16xf32> into tensor<6x4x16xf32>
    %97 = tensor.empty() : tensor<1x1x16xf32>
    %98 = linalg.fill ins(%cst : f32) outs(%97 : tensor<1x1x16xf32>) -> tensor<1x1x16xf32>
    %99 = linalg.generic {indexing_maps = [#map, #map9], iterator_types = ["reduction", "reduction", "parallel"]} ins(%expanded_48 : tensor<6x4x16xf32>) outs(%98 : tensor<1x1x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %102 = arith.addf %in, %out : f32
      linalg.yield %102 : f32
    } -> tensor<1x1x16xf32>
    %collapsed_49 = tensor.collapse_shape %99 [[0, 1, 2]] : tensor<1x1x16xf32> into tensor<16xf32>
    %100 = tensor.empty() : tensor<16x24xf32>
    %transposed_50 = linalg.transpose ins(%concat_47 : tensor<24x16xf32>) outs(%100 : tensor<16x24xf32>) permutation = [1, 0] 
    %101 = linalg.matmul ins(%transposed_50, %collapsed : tensor<16x24xf32>, tensor<24x16xf32>) outs(%47 : tensor<16x16xf32>) -> tensor<16x16xf32>
    return %101, %96, %collapsed_49, %95 : tensor<16x16xf32>, tensor<16x16xf32>, tensor<16xf32>, tensor<16xf32>
  }
}
