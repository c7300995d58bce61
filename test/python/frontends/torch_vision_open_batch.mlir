#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2, d3) -> ()>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
#map4 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<?x3x12x12xf32>) -> tensor<?x16xf32> {
    %c0 = arith.constant 0 : index
    %c-128_i64 = arith.constant -128 : i64
    %c15_i64 = arith.constant 15 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %c-16_i64 = arith.constant -16 : i64
    %c28_i64 = arith.constant 28 : i64
    %cst_1 = arith.constant dense<6.000000e+00> : tensor<f32>
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_8 = arith.constant 0.00151248369 : f32
    %cst_9 = arith.constant 0.00130365905 : f32
    %cst_10 = arith.constant 0.00259542465 : f32
    %cst_11 = arith.constant 0.00195410242 : f32
    %cst_12 = arith.constant 0.00277019176 : f32
    %cst_13 = arith.constant -1.280000e+02 : f32
    %cst_14 = arith.constant 1.270000e+02 : f32
    %cst_15 = arith.constant 0.0275678672 : f32
    %cst_16 = arith.constant 1.500000e+01 : f32
    %cst_17 = arith.constant 0.00695883809 : f32
    %cst_18 = arith.constant 0.00820239913 : f32
    %cst_19 = arith.constant 0.00880206469 : f32
    %cst_20 = arith.constant -1.600000e+01 : f32
    %cst_21 = arith.constant 0.00957955327 : f32
    %cst_22 = arith.constant 0.00476122322 : f32
    %cst_23 = arith.constant 4.000000e+00 : f32
    %cst_24 = arith.constant 9.000000e+00 : f32
    %cst_25 = arith.constant 0.00276850536 : f32
    %cst_26 = arith.constant 0.00571335433 : f32
    %cst_27 = arith.constant 2.800000e+01 : f32
    %cst_28 = arith.constant dense_resource<torch_tensor_16_8_torch.int8> : tensor<16x8xi8>
    %cst_29 = arith.constant dense_resource<torch_tensor_8_16_1_1_torch.int8> : tensor<8x16x1x1xi8>
    %cst_30 = arith.constant dense_resource<torch_tensor_8_1_3_3_torch.int8> : tensor<8x1x3x3xi8>
    %cst_31 = arith.constant dense_resource<torch_tensor_8_4_3_3_torch.int8> : tensor<8x4x3x3xi8>
    %cst_32 = arith.constant dense_resource<torch_tensor_8_3_3_3_torch.int8> : tensor<8x3x3x3xi8>
    %0 = tensor.empty() : tensor<8x3x3x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_32 : tensor<8x3x3x3xi8>) outs(%0 : tensor<8x3x3x3xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.sitofp %in : i8 to f32
      %73 = arith.mulf %72, %cst_8 : f32
      linalg.yield %73 : f32
    } -> tensor<8x3x3x3xf32>
    %2 = tensor.empty() : tensor<8x4x3x3xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_31 : tensor<8x4x3x3xi8>) outs(%2 : tensor<8x4x3x3xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.sitofp %in : i8 to f32
      %73 = arith.mulf %72, %cst_9 : f32
      linalg.yield %73 : f32
    } -> tensor<8x4x3x3xf32>
    %4 = tensor.empty() : tensor<8x1x3x3xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_30 : tensor<8x1x3x3xi8>) outs(%4 : tensor<8x1x3x3xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.sitofp %in : i8 to f32
      %73 = arith.mulf %72, %cst_10 : f32
      linalg.yield %73 : f32
    } -> tensor<8x1x3x3xf32>
    %6 = tensor.empty() : tensor<8x16x1x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_29 : tensor<8x16x1x1xi8>) outs(%6 : tensor<8x16x1x1xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.sitofp %in : i8 to f32
      %73 = arith.mulf %72, %cst_11 : f32
      linalg.yield %73 : f32
    } -> tensor<8x16x1x1xf32>
    %8 = tensor.empty() : tensor<16x8xf32>
    %9 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_28 : tensor<16x8xi8>) outs(%8 : tensor<16x8xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.sitofp %in : i8 to f32
      %73 = arith.mulf %72, %cst_12 : f32
      linalg.yield %73 : f32
    } -> tensor<16x8xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x3x12x12xf32>
    %10 = tensor.empty(%dim) : tensor<?x3x12x12xi8>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0 : tensor<?x3x12x12xf32>) outs(%10 : tensor<?x3x12x12xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_15 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_16 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x3x12x12xi8>
    %12 = tensor.empty(%dim) : tensor<?x3x12x12xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<?x3x12x12xi8>) outs(%12 : tensor<?x3x12x12xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c15_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_15 : f32
      linalg.yield %75 : f32
    } -> tensor<?x3x12x12xf32>
    %padded = tensor.pad %13 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x3x12x12xf32> to tensor<?x3x14x14xf32>
    %14 = tensor.empty(%dim) : tensor<?x8x12x12xf32>
    %broadcasted = linalg.broadcast ins(%cst_7 : tensor<8xf32>) outs(%14 : tensor<?x8x12x12xf32>) dimensions = [0, 2, 3] 
    %15 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %1 : tensor<?x3x14x14xf32>, tensor<8x3x3x3xf32>) outs(%broadcasted : tensor<?x8x12x12xf32>) -> tensor<?x8x12x12xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15 : tensor<?x8x12x12xf32>) outs(%14 : tensor<?x8x12x12xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.cmpf ugt, %in, %cst : f32
      %73 = arith.select %72, %in, %cst : f32
      linalg.yield %73 : f32
    } -> tensor<?x8x12x12xf32>
    %17 = tensor.empty(%dim) : tensor<?x8x12x12xi8>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16 : tensor<?x8x12x12xf32>) outs(%17 : tensor<?x8x12x12xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_17 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x12x12xi8>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18 : tensor<?x8x12x12xi8>) outs(%14 : tensor<?x8x12x12xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_17 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x12x12xf32>
    %padded_33 = tensor.pad %19 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_0 : f32
    } : tensor<?x8x12x12xf32> to tensor<?x8x14x14xf32>
    %20 = tensor.empty(%dim) : tensor<?x8x6x6xf32>
    %21 = linalg.fill ins(%cst_0 : f32) outs(%20 : tensor<?x8x6x6xf32>) -> tensor<?x8x6x6xf32>
    %22 = tensor.empty() : tensor<3x3xf32>
    %23 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded_33, %22 : tensor<?x8x14x14xf32>, tensor<3x3xf32>) outs(%21 : tensor<?x8x6x6xf32>) -> tensor<?x8x6x6xf32>
    %24 = tensor.empty(%dim) : tensor<?x8x6x6xi8>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%23 : tensor<?x8x6x6xf32>) outs(%24 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_17 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<?x8x6x6xi8>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_17 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %padded_34 = tensor.pad %26 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x8x6x6xf32> to tensor<?x8x8x8xf32>
    %broadcasted_35 = linalg.broadcast ins(%cst_6 : tensor<8xf32>) outs(%20 : tensor<?x8x6x6xf32>) dimensions = [0, 2, 3] 
    %expanded = tensor.expand_shape %padded_34 [[0], [1, 2], [3], [4]] output_shape [%dim, 2, 4, 8, 8] : tensor<?x8x8x8xf32> into tensor<?x2x4x8x8xf32>
    %expanded_36 = tensor.expand_shape %3 [[0, 1], [2], [3], [4]] output_shape [2, 4, 4, 3, 3] : tensor<8x4x3x3xf32> into tensor<2x4x4x3x3xf32>
    %expanded_37 = tensor.expand_shape %broadcasted_35 [[0], [1, 2], [3], [4]] output_shape [%dim, 2, 4, 6, 6] : tensor<?x8x6x6xf32> into tensor<?x2x4x6x6xf32>
    %27 = linalg.conv_2d_ngchw_gfchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%expanded, %expanded_36 : tensor<?x2x4x8x8xf32>, tensor<2x4x4x3x3xf32>) outs(%expanded_37 : tensor<?x2x4x6x6xf32>) -> tensor<?x2x4x6x6xf32>
    %collapsed = tensor.collapse_shape %27 [[0], [1, 2], [3], [4]] : tensor<?x2x4x6x6xf32> into tensor<?x8x6x6xf32>
    %28 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed : tensor<?x8x6x6xf32>) outs(%24 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_18 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_16 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %29 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28 : tensor<?x8x6x6xi8>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c15_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_18 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %30 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%29, %cst_2 : tensor<?x8x6x6xf32>, tensor<f32>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %72 = arith.cmpf ogt, %in, %in_44 : f32
      %73 = arith.select %72, %in, %in_44 : f32
      linalg.yield %73 : f32
    } -> tensor<?x8x6x6xf32>
    %31 = linalg.generic {indexing_maps = [#map2, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %30 : tensor<f32>, tensor<?x8x6x6xf32>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %72 = arith.cmpf olt, %in, %in_44 : f32
      %73 = arith.select %72, %in, %in_44 : f32
      linalg.yield %73 : f32
    } -> tensor<?x8x6x6xf32>
    %32 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%31 : tensor<?x8x6x6xf32>) outs(%24 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_18 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_16 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %33 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%32 : tensor<?x8x6x6xi8>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c15_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_18 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %padded_38 = tensor.pad %26 low[0, 0, 2, 2] high[0, 0, 2, 2] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<?x8x6x6xf32> to tensor<?x8x10x10xf32>
    %broadcasted_39 = linalg.broadcast ins(%cst_5 : tensor<8xf32>) outs(%20 : tensor<?x8x6x6xf32>) dimensions = [0, 2, 3] 
    %collapsed_40 = tensor.collapse_shape %5 [[0, 1], [2], [3]] : tensor<8x1x3x3xf32> into tensor<8x3x3xf32>
    %34 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<2> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_38, %collapsed_40 : tensor<?x8x10x10xf32>, tensor<8x3x3xf32>) outs(%broadcasted_39 : tensor<?x8x6x6xf32>) -> tensor<?x8x6x6xf32>
    %35 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34 : tensor<?x8x6x6xf32>) outs(%24 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_19 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_20 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %36 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35 : tensor<?x8x6x6xi8>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-16_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_19 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %37 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %36 : tensor<?x8x6x6xf32>, tensor<?x8x6x6xf32>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %72 = arith.addf %in, %in_44 : f32
      linalg.yield %72 : f32
    } -> tensor<?x8x6x6xf32>
    %38 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%37 : tensor<?x8x6x6xf32>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.cmpf ugt, %in, %cst : f32
      %73 = arith.select %72, %in, %cst : f32
      linalg.yield %73 : f32
    } -> tensor<?x8x6x6xf32>
    %39 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38 : tensor<?x8x6x6xf32>) outs(%24 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_21 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %40 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%39 : tensor<?x8x6x6xi8>) outs(%20 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_21 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %concat = tensor.concat dim(1) %33, %40 : (tensor<?x8x6x6xf32>, tensor<?x8x6x6xf32>) -> tensor<?x16x6x6xf32>
    %dim_41 = tensor.dim %33, %c0 : tensor<?x8x6x6xf32>
    %41 = tensor.empty(%dim_41) : tensor<?x16x6x6xi8>
    %42 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat : tensor<?x16x6x6xf32>) outs(%41 : tensor<?x16x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_21 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x16x6x6xi8>
    %43 = tensor.empty(%dim_41) : tensor<?x16x6x6xf32>
    %44 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%42 : tensor<?x16x6x6xi8>) outs(%43 : tensor<?x16x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_21 : f32
      linalg.yield %75 : f32
    } -> tensor<?x16x6x6xf32>
    %45 = tensor.empty(%dim_41) : tensor<?x8x6x6xf32>
    %broadcasted_42 = linalg.broadcast ins(%cst_4 : tensor<8xf32>) outs(%45 : tensor<?x8x6x6xf32>) dimensions = [0, 2, 3] 
    %46 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%44, %7 : tensor<?x16x6x6xf32>, tensor<8x16x1x1xf32>) outs(%broadcasted_42 : tensor<?x8x6x6xf32>) -> tensor<?x8x6x6xf32>
    %47 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%46 : tensor<?x8x6x6xf32>) outs(%45 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.cmpf ugt, %in, %cst : f32
      %73 = arith.select %72, %in, %cst : f32
      linalg.yield %73 : f32
    } -> tensor<?x8x6x6xf32>
    %48 = tensor.empty(%dim_41) : tensor<?x8x6x6xi8>
    %49 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%47 : tensor<?x8x6x6xf32>) outs(%48 : tensor<?x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_22 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8x6x6xi8>
    %50 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%49 : tensor<?x8x6x6xi8>) outs(%45 : tensor<?x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_22 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8x6x6xf32>
    %51 = tensor.empty(%dim_41) : tensor<?x8x3x3xf32>
    %52 = linalg.fill ins(%cst : f32) outs(%51 : tensor<?x8x3x3xf32>) -> tensor<?x8x3x3xf32>
    %53 = tensor.empty() : tensor<2x2xf32>
    %54 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%50, %53 : tensor<?x8x6x6xf32>, tensor<2x2xf32>) outs(%52 : tensor<?x8x3x3xf32>) -> tensor<?x8x3x3xf32>
    %55 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%54 : tensor<?x8x3x3xf32>) outs(%51 : tensor<?x8x3x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.divf %in, %cst_23 : f32
      linalg.yield %72 : f32
    } -> tensor<?x8x3x3xf32>
    %56 = tensor.empty(%dim_41) : tensor<?x8x1x1xf32>
    %57 = linalg.fill ins(%cst : f32) outs(%56 : tensor<?x8x1x1xf32>) -> tensor<?x8x1x1xf32>
    %58 = linalg.generic {indexing_maps = [#map, #map3], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%55 : tensor<?x8x3x3xf32>) outs(%57 : tensor<?x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.addf %in, %out : f32
      linalg.yield %72 : f32
    } -> tensor<?x8x1x1xf32>
    %59 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%58 : tensor<?x8x1x1xf32>) outs(%56 : tensor<?x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %72 = arith.divf %in, %cst_24 : f32
      linalg.yield %72 : f32
    } -> tensor<?x8x1x1xf32>
    %collapsed_43 = tensor.collapse_shape %59 [[0], [1, 2, 3]] : tensor<?x8x1x1xf32> into tensor<?x8xf32>
    %60 = tensor.empty(%dim_41) : tensor<?x8xi8>
    %61 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%collapsed_43 : tensor<?x8xf32>) outs(%60 : tensor<?x8xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_25 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_13 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x8xi8>
    %62 = tensor.empty(%dim_41) : tensor<?x8xf32>
    %63 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%61 : tensor<?x8xi8>) outs(%62 : tensor<?x8xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c-128_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_25 : f32
      linalg.yield %75 : f32
    } -> tensor<?x8xf32>
    %64 = tensor.empty() : tensor<8x16xf32>
    %transposed = linalg.transpose ins(%9 : tensor<16x8xf32>) outs(%64 : tensor<8x16xf32>) permutation = [1, 0] 
    %65 = tensor.empty(%dim_41) : tensor<?x16xf32>
    %66 = linalg.fill ins(%cst : f32) outs(%65 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %67 = linalg.matmul ins(%63, %transposed : tensor<?x8xf32>, tensor<8x16xf32>) outs(%66 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %68 = linalg.generic {indexing_maps = [#map1, #map4, #map1], iterator_types = ["parallel", "parallel"]} ins(%67, %cst_3 : tensor<?x16xf32>, tensor<16xf32>) outs(%65 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_44: f32, %out: f32):
      %72 = arith.addf %in, %in_44 : f32
      linalg.yield %72 : f32
    } -> tensor<?x16xf32>
    %69 = tensor.empty(%dim_41) : tensor<?x16xi8>
    %70 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%68 : tensor<?x16xf32>) outs(%69 : tensor<?x16xi8>) {
    ^bb0(%in: f32, %out: i8):
      %72 = arith.divf %in, %cst_26 : f32
      %73 = math.roundeven %72 : f32
      %74 = arith.addf %73, %cst_27 : f32
      %75 = arith.maximumf %74, %cst_13 : f32
      %76 = arith.minimumf %75, %cst_14 : f32
      %77 = arith.fptosi %76 : f32 to i8
      linalg.yield %77 : i8
    } -> tensor<?x16xi8>
    %71 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%70 : tensor<?x16xi8>) outs(%65 : tensor<?x16xf32>) {
    ^bb0(%in: i8, %out: f32):
      %72 = arith.extsi %in : i8 to i64
      %73 = arith.subi %72, %c28_i64 : i64
      %74 = arith.sitofp %73 : i64 to f32
      %75 = arith.mulf %74, %cst_26 : f32
      linalg.yield %75 : f32
    } -> tensor<?x16xf32>
    return %71 : tensor<?x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_torch.float32: "0x04000000BC46A4BD313E3B3ED274E0BD1F7397BEF7069F3D3670613EE77FB0BE5EBF163D1251903D6A36263DD6570FBC6F13E1BD24888CBE9E336C3D912673BE199195BE",
      torch_tensor_8_torch.float32_3: "0x04000000505A893C8CB0C4BD2403713E9C32773E90A9EEBC743C2CBEB897163E68A8023E",
      torch_tensor_8_torch.float32_2: "0x040000001EB4293E9B1ED33D1B009EBD4E85A43EA0258A3D2B23B0BD564B9BBB0BC6A73E",
      torch_tensor_8_torch.float32_1: "0x04000000B837FFBD16EEEE3DA045C43D53B727BED2F605BE3311E1BD3EC6B8BD607AAA3C",
      torch_tensor_8_torch.float32: "0x0400000084AD113E0B360EBE5C1B92BDB9C22D3E661916BEFBC8323E71FE1ABE27D10ABE",
      torch_tensor_16_8_torch.int8: "0x0100000044A02BCA90A736309048626148EC566443A4D3656151CBE7A1B76297E01BB31EEB339E128C4F7CD213BEAEBFC318F1099EB092A46B2F86EB0A44761F5AD3FCB31D76507FC6F01A678BC113B630F7DF445B7C3AFD6866C03A0FC9E2E2A7D92B5E0A8444D97285E26337C091FF319695FEE65284EC9DEDBF28959CB89051EEB959",
      torch_tensor_8_16_1_1_torch.int8: "0x0100000056F77D38BC8C4A78B53505E5DD241C562F3A712813D15E13527CE35AE67365D205C8CCE6FFD387B3F5D75F6852399B798FD6A62E96C1AFB1C47EF6278172E48B58DD74A989A037F28918F82EBFA557C25A68A7C50F8727CBC79D3CAE9ADEB98434CF5A5AAEB5D34BFCD24F795F9EE5E76DBEB702E23010B45D501C8C3C5524CF",
      torch_tensor_8_1_3_3_torch.int8: "0x0100000081A13BD6CD963409CEB11B233926EC9D52FFAB6F489BC0D4B63CA477CB4C04C8569EBC0F66C9B2AEC7D4E2B72801ACB71BFE5BED98A1DAE40FE32FD55E1DD97221A9B9513B64F65A",
      torch_tensor_8_4_3_3_torch.int8: "0x010000003FA4E35D6579E69D7EE5CB1FA754509B97F536FCBF0388A6AB6971D506390FC04A4FF9F07470B87D20AB46A176AE24271E6ACBCA91FBC305E62A6F26D7C1906CE81A05AF484806B7CA02B7B9EDDB1FDEEFCF8B6F1872EBE088CF5483D34E4A2FE7F6E8D135D4B81DA4E541306DA901DAB8B8200DBFA6967DEAE2D1C08BB54E1CD3D0525C7B253EF6B5834EED350689C124E6852D05D7341BD1734010E79463DFAD522D20E7D8166312C47F03651F734ABF5A0199E58DBEA557E5EA3D34AC2F369A6FB2CE9775186C0845D79A15F5F3C103252E993E0D585A9B7B8249093CBB4DC18F2B467FF37B52C19D48BA3B935D26F13BA5E401B6DFC97A6D6E68862B2FA234BB142A6EBD9B76363E2ED34D90123A57C0AA309A968DC2E8B4CA8F4FE3AF21",
      torch_tensor_8_3_3_3_torch.int8: "0x0100000042C8E73C884CE64112F023062ECEF7F512FF6F28D1B3EBC9D7064C45844F2479548C87C370EB36C57DCA5F02BD41BC25DBF286C345E17F66FAAB4D27AE534D71B9EBFE139FA645E23E072A1C2E3F8A40A7A008EA4BB68F5DED4829A11A1FABC42B17CAD975E84837AE947A07571A295F79AC105F5C4FA4A4B3107FB044BA88E54976B11C6E544F5A5021A995C6F1B22F27E331294E56D57CF1FC88AEB6CA5AD6A1312952BE1CD2E39BC6D936171F7F7C5704A863E0F692E7AE75929DFCBB2ECFC4075CA63C527CA71FA26DCF4D04F6FC163C14278E5D6F69"
    }
  }
#-}
