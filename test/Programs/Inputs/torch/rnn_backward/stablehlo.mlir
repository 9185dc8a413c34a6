module {
  func.func @main(%arg0: tensor<16x16xf32>, %arg1: tensor<16x16xf32>, %arg2: tensor<16xf32>, %arg3: tensor<16xf32>, %arg4: tensor<4x6x16xf32>) -> (tensor<16x16xf32>, tensor<16x16xf32>, tensor<16xf32>, tensor<16xf32>) {
    %c = stablehlo.constant dense<5> : tensor<1x6x1xi64>
    %c_0 = stablehlo.constant dense<0> : tensor<6xi64>
    %c_1 = stablehlo.constant dense<1> : tensor<6xi64>
    %c_2 = stablehlo.constant dense<6> : tensor<i64>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<4x6x16xf32>
    %cst_3 = stablehlo.constant dense<1.000000e+00> : tensor<4x16xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<4x16xf32>
    %c_5 = stablehlo.constant dense<1> : tensor<i64>
    %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %cst_7 = arith.constant dense<1> : tensor<1xi64>
    %0 = stablehlo.transpose %arg4, dims = [1, 0, 2] : (tensor<4x6x16xf32>) -> tensor<6x4x16xf32>
    %1 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %2 = stablehlo.reshape %0 : (tensor<6x4x16xf32>) -> tensor<24x16xf32>
    %3 = stablehlo.dot_general %2, %1, contracting_dims = [1] x [0] : (tensor<24x16xf32>, tensor<16x16xf32>) -> tensor<24x16xf32>
    %4 = stablehlo.reshape %3 : (tensor<24x16xf32>) -> tensor<6x4x16xf32>
    %5 = stablehlo.broadcast_in_dim %arg2, dims = [2] : (tensor<16xf32>) -> tensor<6x4x16xf32>
    %6 = stablehlo.add %4, %5 : tensor<6x4x16xf32>
    %7 = stablehlo.slice %6 [0:1, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %8 = stablehlo.slice %6 [1:2, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %9 = stablehlo.slice %6 [2:3, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %10 = stablehlo.slice %6 [3:4, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %11 = stablehlo.slice %6 [4:5, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %12 = stablehlo.slice %6 [5:6, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %13 = stablehlo.reshape %7 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %14 = stablehlo.reshape %8 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %15 = stablehlo.reshape %9 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %16 = stablehlo.reshape %10 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %17 = stablehlo.reshape %11 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %18 = stablehlo.reshape %12 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %19 = stablehlo.transpose %arg1, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %20 = stablehlo.dot_general %cst_4, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %21 = stablehlo.convert %cst_7 : (tensor<1xi64>) -> tensor<1xf32>
    %22 = stablehlo.reshape %21 : (tensor<1xf32>) -> tensor<f32>
    %23 = stablehlo.broadcast_in_dim %22, dims = [] : (tensor<f32>) -> tensor<4x16xf32>
    %24 = stablehlo.multiply %20, %23 : tensor<4x16xf32>
    %25 = stablehlo.broadcast_in_dim %arg3, dims = [1] : (tensor<16xf32>) -> tensor<4x16xf32>
    %26 = stablehlo.multiply %25, %23 : tensor<4x16xf32>
    %27 = stablehlo.add %24, %26 : tensor<4x16xf32>
    %28 = stablehlo.add %27, %13 : tensor<4x16xf32>
    %29 = stablehlo.tanh %28 : tensor<4x16xf32>
    %30 = stablehlo.dot_general %29, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %31 = stablehlo.multiply %30, %23 : tensor<4x16xf32>
    %32 = stablehlo.add %31, %26 : tensor<4x16xf32>
    %33 = stablehlo.add %32, %14 : tensor<4x16xf32>
    %34 = stablehlo.tanh %33 : tensor<4x16xf32>
    %35 = stablehlo.dot_general %34, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %36 = stablehlo.multiply %35, %23 : tensor<4x16xf32>
    %37 = stablehlo.add %36, %26 : tensor<4x16xf32>
    %38 = stablehlo.add %37, %15 : tensor<4x16xf32>
    %39 = stablehlo.tanh %38 : tensor<4x16xf32>
    %40 = stablehlo.dot_general %39, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %41 = stablehlo.multiply %40, %23 : tensor<4x16xf32>
    %42 = stablehlo.add %41, %26 : tensor<4x16xf32>
    %43 = stablehlo.add %42, %16 : tensor<4x16xf32>
    %44 = stablehlo.tanh %43 : tensor<4x16xf32>
    %45 = stablehlo.dot_general %44, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %46 = stablehlo.multiply %45, %23 : tensor<4x16xf32>
    %47 = stablehlo.add %46, %26 : tensor<4x16xf32>
    %48 = stablehlo.add %47, %17 : tensor<4x16xf32>
    %49 = stablehlo.tanh %48 : tensor<4x16xf32>
    %50 = stablehlo.dot_general %49, %19, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %51 = stablehlo.multiply %50, %23 : tensor<4x16xf32>
    %52 = stablehlo.add %51, %26 : tensor<4x16xf32>
    %53 = stablehlo.add %52, %18 : tensor<4x16xf32>
    %54 = stablehlo.tanh %53 : tensor<4x16xf32>
    %55 = stablehlo.concatenate %29, %34, %39, %44, %49, %54, dim = 0 : (tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>) -> tensor<24x16xf32>
    %56 = stablehlo.reshape %55 : (tensor<24x16xf32>) -> tensor<6x4x16xf32>
    %57 = stablehlo.transpose %56, dims = [1, 0, 2] : (tensor<6x4x16xf32>) -> tensor<4x6x16xf32>
    %58 = stablehlo.slice %57 [0:4, 5:6, 0:16] : (tensor<4x6x16xf32>) -> tensor<4x1x16xf32>
    %59 = stablehlo.reshape %58 : (tensor<4x1x16xf32>) -> tensor<4x16xf32>
    %60 = stablehlo.cosine %59 : tensor<4x16xf32>
    %61 = stablehlo.multiply %60, %cst_3 : tensor<4x16xf32>
    %62 = stablehlo.convert %c_5 : (tensor<i64>) -> tensor<f64>
    %63 = stablehlo.convert %c_2 : (tensor<i64>) -> tensor<f64>
    %64 = stablehlo.divide %63, %62 : tensor<f64>
    %65 = stablehlo.ceil %64 : tensor<f64>
    %66 = stablehlo.convert %65 : (tensor<f64>) -> tensor<i64>
    %67 = stablehlo.reshape %66 : (tensor<i64>) -> tensor<1xi64>
    %68 = stablehlo.dynamic_iota %67, dim = 0 : (tensor<1xi64>) -> tensor<6xi64>
    %69 = stablehlo.multiply %68, %c_1 : tensor<6xi64>
    %70 = stablehlo.add %69, %c_0 : tensor<6xi64>
    %71 = stablehlo.reshape %70 : (tensor<6xi64>) -> tensor<1x6x1xi64>
    %72 = stablehlo.compare EQ, %71, %c, SIGNED : (tensor<1x6x1xi64>, tensor<1x6x1xi64>) -> tensor<1x6x1xi1>
    %73 = stablehlo.reshape %61 : (tensor<4x16xf32>) -> tensor<4x1x16xf32>
    %74 = stablehlo.broadcast_in_dim %73, dims = [0, 1, 2] : (tensor<4x1x16xf32>) -> tensor<4x6x16xf32>
    %75 = stablehlo.broadcast_in_dim %72, dims = [0, 1, 2] : (tensor<1x6x1xi1>) -> tensor<4x6x16xi1>
    %76 = stablehlo.broadcast_in_dim %74, dims = [0, 1, 2] : (tensor<4x6x16xf32>) -> tensor<4x6x16xf32>
    %77 = stablehlo.broadcast_in_dim %cst, dims = [0, 1, 2] : (tensor<4x6x16xf32>) -> tensor<4x6x16xf32>
    %78 = stablehlo.select %75, %76, %77 : tensor<4x6x16xi1>, tensor<4x6x16xf32>
    %79 = stablehlo.transpose %78, dims = [1, 0, 2] : (tensor<4x6x16xf32>) -> tensor<6x4x16xf32>
    %80 = stablehlo.slice %79 [0:1, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %81 = stablehlo.reshape %80 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %82 = stablehlo.slice %79 [1:2, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %83 = stablehlo.reshape %82 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %84 = stablehlo.slice %79 [2:3, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %85 = stablehlo.reshape %84 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %86 = stablehlo.slice %79 [3:4, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %87 = stablehlo.reshape %86 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %88 = stablehlo.slice %79 [4:5, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %89 = stablehlo.reshape %88 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %90 = stablehlo.slice %79 [5:6, 0:4, 0:16] : (tensor<6x4x16xf32>) -> tensor<1x4x16xf32>
    %91 = stablehlo.reshape %90 : (tensor<1x4x16xf32>) -> tensor<4x16xf32>
    %92 = stablehlo.multiply %54, %54 : tensor<4x16xf32>
    %93 = stablehlo.convert %c_5 : (tensor<i64>) -> tensor<f32>
    %94 = stablehlo.broadcast_in_dim %93, dims = [] : (tensor<f32>) -> tensor<4x16xf32>
    %95 = stablehlo.subtract %94, %92 : tensor<4x16xf32>
    %96 = stablehlo.multiply %91, %95 : tensor<4x16xf32>
    %97 = stablehlo.transpose %19, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %98 = stablehlo.dot_general %96, %97, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %99 = stablehlo.transpose %96, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %100 = stablehlo.dot_general %99, %49, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %101 = stablehlo.transpose %100, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %102 = stablehlo.reduce(%96 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %103 = stablehlo.reshape %102 : (tensor<16xf32>) -> tensor<1x16xf32>
    %104 = stablehlo.reshape %103 : (tensor<1x16xf32>) -> tensor<16xf32>
    %105 = stablehlo.add %89, %98 : tensor<4x16xf32>
    %106 = stablehlo.transpose %101, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %107 = stablehlo.multiply %49, %49 : tensor<4x16xf32>
    %108 = stablehlo.subtract %94, %107 : tensor<4x16xf32>
    %109 = stablehlo.multiply %105, %108 : tensor<4x16xf32>
    %110 = stablehlo.dot_general %109, %97, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %111 = stablehlo.transpose %109, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %112 = stablehlo.dot_general %111, %44, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %113 = stablehlo.transpose %112, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %114 = stablehlo.reduce(%109 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %115 = stablehlo.reshape %114 : (tensor<16xf32>) -> tensor<1x16xf32>
    %116 = stablehlo.reshape %115 : (tensor<1x16xf32>) -> tensor<16xf32>
    %117 = stablehlo.add %104, %116 : tensor<16xf32>
    %118 = stablehlo.add %87, %110 : tensor<4x16xf32>
    %119 = stablehlo.transpose %113, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %120 = stablehlo.add %106, %119 : tensor<16x16xf32>
    %121 = stablehlo.multiply %44, %44 : tensor<4x16xf32>
    %122 = stablehlo.subtract %94, %121 : tensor<4x16xf32>
    %123 = stablehlo.multiply %118, %122 : tensor<4x16xf32>
    %124 = stablehlo.dot_general %123, %97, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %125 = stablehlo.transpose %123, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %126 = stablehlo.dot_general %125, %39, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %127 = stablehlo.transpose %126, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %128 = stablehlo.reduce(%123 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %129 = stablehlo.reshape %128 : (tensor<16xf32>) -> tensor<1x16xf32>
    %130 = stablehlo.reshape %129 : (tensor<1x16xf32>) -> tensor<16xf32>
    %131 = stablehlo.add %117, %130 : tensor<16xf32>
    %132 = stablehlo.add %85, %124 : tensor<4x16xf32>
    %133 = stablehlo.transpose %127, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %134 = stablehlo.add %120, %133 : tensor<16x16xf32>
    %135 = stablehlo.multiply %39, %39 : tensor<4x16xf32>
    %136 = stablehlo.subtract %94, %135 : tensor<4x16xf32>
    %137 = stablehlo.multiply %132, %136 : tensor<4x16xf32>
    %138 = stablehlo.dot_general %137, %97, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %139 = stablehlo.transpose %137, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %140 = stablehlo.dot_general %139, %34, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %141 = stablehlo.transpose %140, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %142 = stablehlo.reduce(%137 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %143 = stablehlo.reshape %142 : (tensor<16xf32>) -> tensor<1x16xf32>
    %144 = stablehlo.reshape %143 : (tensor<1x16xf32>) -> tensor<16xf32>
    %145 = stablehlo.add %131, %144 : tensor<16xf32>
    %146 = stablehlo.add %83, %138 : tensor<4x16xf32>
    %147 = stablehlo.transpose %141, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %148 = stablehlo.add %134, %147 : tensor<16x16xf32>
    %149 = stablehlo.multiply %34, %34 : tensor<4x16xf32>
    %150 = stablehlo.subtract %94, %149 : tensor<4x16xf32>
    %151 = stablehlo.multiply %146, %150 : tensor<4x16xf32>
    %152 = stablehlo.dot_general %151, %97, contracting_dims = [1] x [0] : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    %153 = stablehlo.transpose %151, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %154 = stablehlo.dot_general %153, %29, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %155 = stablehlo.transpose %154, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %156 = stablehlo.reduce(%151 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %157 = stablehlo.reshape %156 : (tensor<16xf32>) -> tensor<1x16xf32>
    %158 = stablehlo.reshape %157 : (tensor<1x16xf32>) -> tensor<16xf32>
    %159 = stablehlo.add %145, %158 : tensor<16xf32>
    %160 = stablehlo.add %81, %152 : tensor<4x16xf32>
    %161 = stablehlo.transpose %155, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %162 = stablehlo.add %148, %161 : tensor<16x16xf32>
    %163 = stablehlo.multiply %29, %29 : tensor<4x16xf32>
    %164 = stablehlo.subtract %94, %163 : tensor<4x16xf32>
    %165 = stablehlo.multiply %160, %164 : tensor<4x16xf32>
    %166 = stablehlo.transpose %165, dims = [1, 0] : (tensor<4x16xf32>) -> tensor<16x4xf32>
    %167 = stablehlo.dot_general %166, %cst_4, contracting_dims = [1] x [0] : (tensor<16x4xf32>, tensor<4x16xf32>) -> tensor<16x16xf32>
    %168 = stablehlo.transpose %167, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %169 = stablehlo.reduce(%165 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %170 = stablehlo.reshape %169 : (tensor<16xf32>) -> tensor<1x16xf32>
    %171 = stablehlo.reshape %170 : (tensor<1x16xf32>) -> tensor<16xf32>
    %172 = stablehlo.add %159, %171 : tensor<16xf32>
    %173 = stablehlo.transpose %168, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %174 = stablehlo.add %162, %173 : tensor<16x16xf32>
    %175 = stablehlo.concatenate %165, %151, %137, %123, %109, %96, dim = 0 : (tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>, tensor<4x16xf32>) -> tensor<24x16xf32>
    %176 = stablehlo.reshape %175 : (tensor<24x16xf32>) -> tensor<6x4x16xf32>
    %177 = stablehlo.reduce(%176 init: %cst_6) applies stablehlo.add across dimensions = [0, 1] : (tensor<6x4x16xf32>, tensor<f32>) -> tensor<16xf32>
    %178 = stablehlo.reshape %177 : (tensor<16xf32>) -> tensor<1x1x16xf32>
    %179 = stablehlo.reshape %178 : (tensor<1x1x16xf32>) -> tensor<16xf32>
    %180 = stablehlo.reshape %176 : (tensor<6x4x16xf32>) -> tensor<24x16xf32>
    %181 = stablehlo.transpose %180, dims = [1, 0] : (tensor<24x16xf32>) -> tensor<16x24xf32>
    %182 = stablehlo.dot_general %181, %2, contracting_dims = [1] x [0] : (tensor<16x24xf32>, tensor<24x16xf32>) -> tensor<16x16xf32>
    %183 = stablehlo.transpose %182, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    %184 = stablehlo.transpose %183, dims = [1, 0] : (tensor<16x16xf32>) -> tensor<16x16xf32>
    return %184, %174, %179, %172 : tensor<16x16xf32>, tensor<16x16xf32>, tensor<16xf32>, tensor<16xf32>
  }
}
