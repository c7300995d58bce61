#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0)>
#map4 = affine_map<(d0, d1, d2, d3) -> ()>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, 0)>
#map6 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<1x3x12x12xf32>) -> tensor<1x16xf32> {
    %c-128_i64 = arith.constant -128 : i64
    %c15_i64 = arith.constant 15 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %c-14_i64 = arith.constant -14 : i64
    %c28_i64 = arith.constant 28 : i64
    %cst_1 = arith.constant dense<6.000000e+00> : tensor<f32>
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float32_1> : tensor<16xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_8_torch.float32_7> : tensor<8xf32>
    %cst_5 = arith.constant dense_resource<torch_tensor_8_torch.float32_6> : tensor<8xf32>
    %cst_6 = arith.constant dense_resource<torch_tensor_8_torch.float32_5> : tensor<8xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_8_torch.float32_4> : tensor<8xf32>
    %cst_8 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_9 = arith.constant dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_11 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_12 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_13 = arith.constant -1.280000e+02 : f32
    %cst_14 = arith.constant 1.270000e+02 : f32
    %cst_15 = arith.constant 0.0275678672 : f32
    %cst_16 = arith.constant 1.500000e+01 : f32
    %cst_17 = arith.constant 0.00687524397 : f32
    %cst_18 = arith.constant 0.00820156652 : f32
    %cst_19 = arith.constant 0.00862897839 : f32
    %cst_20 = arith.constant -1.400000e+01 : f32
    %cst_21 = arith.constant 0.0086620627 : f32
    %cst_22 = arith.constant 0.00476122275 : f32
    %cst_23 = arith.constant 4.000000e+00 : f32
    %cst_24 = arith.constant 9.000000e+00 : f32
    %cst_25 = arith.constant 0.00276850536 : f32
    %cst_26 = arith.constant 0.00571335433 : f32
    %cst_27 = arith.constant 2.800000e+01 : f32
    %cst_28 = arith.constant dense_resource<torch_tensor_16_torch.int64> : tensor<16xi64>
    %cst_29 = arith.constant dense_resource<torch_tensor_16_8_torch.int8> : tensor<16x8xi8>
    %cst_30 = arith.constant dense_resource<torch_tensor_8_torch.int64_3> : tensor<8xi64>
    %cst_31 = arith.constant dense_resource<torch_tensor_8_16_1_1_torch.int8> : tensor<8x16x1x1xi8>
    %cst_32 = arith.constant dense_resource<torch_tensor_8_torch.int64_2> : tensor<8xi64>
    %cst_33 = arith.constant dense_resource<torch_tensor_8_1_3_3_torch.int8> : tensor<8x1x3x3xi8>
    %cst_34 = arith.constant dense_resource<torch_tensor_8_torch.int64_1> : tensor<8xi64>
    %cst_35 = arith.constant dense_resource<torch_tensor_8_4_3_3_torch.int8> : tensor<8x4x3x3xi8>
    %cst_36 = arith.constant dense_resource<torch_tensor_8_3_3_3_torch.int8> : tensor<8x3x3x3xi8>
    %cst_37 = arith.constant dense_resource<torch_tensor_8_torch.int64> : tensor<8xi64>
    %0 = tensor.empty() : tensor<8x3x3x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_36, %cst_12, %cst_37 : tensor<8x3x3x3xi8>, tensor<8xf32>, tensor<8xi64>) outs(%0 : tensor<8x3x3x3xf32>) {
    ^bb0(%in: i8, %in_48: f32, %in_49: i64, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %in_49 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %in_48 : f32
      linalg.yield %73 : f32
    } -> tensor<8x3x3x3xf32>
    %2 = tensor.empty() : tensor<8x4x3x3xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_35, %cst_11, %cst_34 : tensor<8x4x3x3xi8>, tensor<8xf32>, tensor<8xi64>) outs(%2 : tensor<8x4x3x3xf32>) {
    ^bb0(%in: i8, %in_48: f32, %in_49: i64, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %in_49 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %in_48 : f32
      linalg.yield %73 : f32
    } -> tensor<8x4x3x3xf32>
    %4 = tensor.empty() : tensor<8x1x3x3xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_33, %cst_10, %cst_32 : tensor<8x1x3x3xi8>, tensor<8xf32>, tensor<8xi64>) outs(%4 : tensor<8x1x3x3xf32>) {
    ^bb0(%in: i8, %in_48: f32, %in_49: i64, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %in_49 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %in_48 : f32
      linalg.yield %73 : f32
    } -> tensor<8x1x3x3xf32>
    %6 = tensor.empty() : tensor<8x16x1x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_31, %cst_9, %cst_30 : tensor<8x16x1x1xi8>, tensor<8xf32>, tensor<8xi64>) outs(%6 : tensor<8x16x1x1xf32>) {
    ^bb0(%in: i8, %in_48: f32, %in_49: i64, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %in_49 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %in_48 : f32
      linalg.yield %73 : f32
    } -> tensor<8x16x1x1xf32>
    %8 = tensor.empty() : tensor<16x8xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map3, #map3, #map2], iterator_types = ["parallel", "parallel"]} ins(%cst_29, %cst_8, %cst_28 : tensor<16x8xi8>, tensor<16xf32>, tensor<16xi64>) outs(%8 : tensor<16x8xf32>) {
    ^bb0(%in: i8, %in_48: f32, %in_49: i64, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %in_49 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %in_48 : f32
      linalg.yield %73 : f32
    } -> tensor<16x8xf32>
    %10 = tensor.empty() : tensor<1x3x12x12xi8>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0 : tensor<1x3x12x12xf32>) outs(%10 : tensor<1x3x12x12xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_15 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_16 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x3x12x12xi8>
    %12 = tensor.empty() : tensor<1x3x12x12xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<1x3x12x12xi8>) outs(%12 : tensor<1x3x12x12xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c15_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_15 : f32
      linalg.yield %73 : f32
    } -> tensor<1x3x12x12xf32>
    %padded = tensor.pad %13 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x3x12x12xf32> to tensor<1x3x14x14xf32>
    %14 = tensor.empty() : tensor<1x8x12x12xf32>
    %broadcasted = linalg.broadcast ins(%cst_7 : tensor<8xf32>) outs(%14 : tensor<1x8x12x12xf32>) dimensions = [0, 2, 3] 
    %15 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded, %1 : tensor<1x3x14x14xf32>, tensor<8x3x3x3xf32>) outs(%broadcasted : tensor<1x8x12x12xf32>) -> tensor<1x8x12x12xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15 : tensor<1x8x12x12xf32>) outs(%14 : tensor<1x8x12x12xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.cmpf ugt, %in, %cst : f32
      %71 = arith.select %70, %in, %cst : f32
      linalg.yield %71 : f32
    } -> tensor<1x8x12x12xf32>
    %17 = tensor.empty() : tensor<1x8x12x12xi8>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%16 : tensor<1x8x12x12xf32>) outs(%17 : tensor<1x8x12x12xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_17 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x12x12xi8>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18 : tensor<1x8x12x12xi8>) outs(%14 : tensor<1x8x12x12xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_17 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x12x12xf32>
    %padded_38 = tensor.pad %19 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst_0 : f32
    } : tensor<1x8x12x12xf32> to tensor<1x8x14x14xf32>
    %20 = tensor.empty() : tensor<1x8x6x6xf32>
    %21 = linalg.fill ins(%cst_0 : f32) outs(%20 : tensor<1x8x6x6xf32>) -> tensor<1x8x6x6xf32>
    %22 = tensor.empty() : tensor<3x3xf32>
    %23 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%padded_38, %22 : tensor<1x8x14x14xf32>, tensor<3x3xf32>) outs(%21 : tensor<1x8x6x6xf32>) -> tensor<1x8x6x6xf32>
    %24 = tensor.empty() : tensor<1x8x6x6xi8>
    %25 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%23 : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_17 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%25 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_17 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %padded_39 = tensor.pad %26 low[0, 0, 1, 1] high[0, 0, 1, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x8x6x6xf32> to tensor<1x8x8x8xf32>
    %broadcasted_40 = linalg.broadcast ins(%cst_6 : tensor<8xf32>) outs(%20 : tensor<1x8x6x6xf32>) dimensions = [0, 2, 3] 
    %expanded = tensor.expand_shape %padded_39 [[0], [1, 2], [3], [4]] output_shape [1, 2, 4, 8, 8] : tensor<1x8x8x8xf32> into tensor<1x2x4x8x8xf32>
    %expanded_41 = tensor.expand_shape %3 [[0, 1], [2], [3], [4]] output_shape [2, 4, 4, 3, 3] : tensor<8x4x3x3xf32> into tensor<2x4x4x3x3xf32>
    %expanded_42 = tensor.expand_shape %broadcasted_40 [[0], [1, 2], [3], [4]] output_shape [1, 2, 4, 6, 6] : tensor<1x8x6x6xf32> into tensor<1x2x4x6x6xf32>
    %27 = linalg.conv_2d_ngchw_gfchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%expanded, %expanded_41 : tensor<1x2x4x8x8xf32>, tensor<2x4x4x3x3xf32>) outs(%expanded_42 : tensor<1x2x4x6x6xf32>) -> tensor<1x2x4x6x6xf32>
    %collapsed = tensor.collapse_shape %27 [[0], [1, 2], [3], [4]] : tensor<1x2x4x6x6xf32> into tensor<1x8x6x6xf32>
    %28 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_18 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_16 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %29 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c15_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_18 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %30 = linalg.generic {indexing_maps = [#map, #map4, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%29, %cst_2 : tensor<1x8x6x6xf32>, tensor<f32>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: f32, %in_48: f32, %out: f32):
      %70 = arith.cmpf ogt, %in, %in_48 : f32
      %71 = arith.select %70, %in, %in_48 : f32
      linalg.yield %71 : f32
    } -> tensor<1x8x6x6xf32>
    %31 = linalg.generic {indexing_maps = [#map4, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_1, %30 : tensor<f32>, tensor<1x8x6x6xf32>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: f32, %in_48: f32, %out: f32):
      %70 = arith.cmpf olt, %in, %in_48 : f32
      %71 = arith.select %70, %in, %in_48 : f32
      linalg.yield %71 : f32
    } -> tensor<1x8x6x6xf32>
    %32 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%31 : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_18 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_16 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %33 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%32 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c15_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_18 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %padded_43 = tensor.pad %26 low[0, 0, 2, 2] high[0, 0, 2, 2] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index, %arg4: index):
      tensor.yield %cst : f32
    } : tensor<1x8x6x6xf32> to tensor<1x8x10x10xf32>
    %broadcasted_44 = linalg.broadcast ins(%cst_5 : tensor<8xf32>) outs(%20 : tensor<1x8x6x6xf32>) dimensions = [0, 2, 3] 
    %collapsed_45 = tensor.collapse_shape %5 [[0, 1], [2], [3]] : tensor<8x1x3x3xf32> into tensor<8x3x3xf32>
    %34 = linalg.depthwise_conv_2d_nchw_chw {dilations = dense<2> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%padded_43, %collapsed_45 : tensor<1x8x10x10xf32>, tensor<8x3x3xf32>) outs(%broadcasted_44 : tensor<1x8x6x6xf32>) -> tensor<1x8x6x6xf32>
    %35 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%34 : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_19 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_20 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %36 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%35 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-14_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_19 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %37 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26, %36 : tensor<1x8x6x6xf32>, tensor<1x8x6x6xf32>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: f32, %in_48: f32, %out: f32):
      %70 = arith.addf %in, %in_48 : f32
      linalg.yield %70 : f32
    } -> tensor<1x8x6x6xf32>
    %38 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%37 : tensor<1x8x6x6xf32>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.cmpf ugt, %in, %cst : f32
      %71 = arith.select %70, %in, %cst : f32
      linalg.yield %71 : f32
    } -> tensor<1x8x6x6xf32>
    %39 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38 : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_21 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %40 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%39 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_21 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %concat = tensor.concat dim(1) %33, %40 : (tensor<1x8x6x6xf32>, tensor<1x8x6x6xf32>) -> tensor<1x16x6x6xf32>
    %41 = tensor.empty() : tensor<1x16x6x6xi8>
    %42 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat : tensor<1x16x6x6xf32>) outs(%41 : tensor<1x16x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_21 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x16x6x6xi8>
    %43 = tensor.empty() : tensor<1x16x6x6xf32>
    %44 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%42 : tensor<1x16x6x6xi8>) outs(%43 : tensor<1x16x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_21 : f32
      linalg.yield %73 : f32
    } -> tensor<1x16x6x6xf32>
    %broadcasted_46 = linalg.broadcast ins(%cst_4 : tensor<8xf32>) outs(%20 : tensor<1x8x6x6xf32>) dimensions = [0, 2, 3] 
    %45 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%44, %7 : tensor<1x16x6x6xf32>, tensor<8x16x1x1xf32>) outs(%broadcasted_46 : tensor<1x8x6x6xf32>) -> tensor<1x8x6x6xf32>
    %46 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%45 : tensor<1x8x6x6xf32>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.cmpf ugt, %in, %cst : f32
      %71 = arith.select %70, %in, %cst : f32
      linalg.yield %71 : f32
    } -> tensor<1x8x6x6xf32>
    %47 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%46 : tensor<1x8x6x6xf32>) outs(%24 : tensor<1x8x6x6xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_22 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8x6x6xi8>
    %48 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%47 : tensor<1x8x6x6xi8>) outs(%20 : tensor<1x8x6x6xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_22 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8x6x6xf32>
    %49 = tensor.empty() : tensor<1x8x3x3xf32>
    %50 = linalg.fill ins(%cst : f32) outs(%49 : tensor<1x8x3x3xf32>) -> tensor<1x8x3x3xf32>
    %51 = tensor.empty() : tensor<2x2xf32>
    %52 = linalg.pooling_nchw_sum {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>} ins(%48, %51 : tensor<1x8x6x6xf32>, tensor<2x2xf32>) outs(%50 : tensor<1x8x3x3xf32>) -> tensor<1x8x3x3xf32>
    %53 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%52 : tensor<1x8x3x3xf32>) outs(%49 : tensor<1x8x3x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.divf %in, %cst_23 : f32
      linalg.yield %70 : f32
    } -> tensor<1x8x3x3xf32>
    %54 = tensor.empty() : tensor<1x8x1x1xf32>
    %55 = linalg.fill ins(%cst : f32) outs(%54 : tensor<1x8x1x1xf32>) -> tensor<1x8x1x1xf32>
    %56 = linalg.generic {indexing_maps = [#map, #map5], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%53 : tensor<1x8x3x3xf32>) outs(%55 : tensor<1x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.addf %in, %out : f32
      linalg.yield %70 : f32
    } -> tensor<1x8x1x1xf32>
    %57 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%56 : tensor<1x8x1x1xf32>) outs(%54 : tensor<1x8x1x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %70 = arith.divf %in, %cst_24 : f32
      linalg.yield %70 : f32
    } -> tensor<1x8x1x1xf32>
    %collapsed_47 = tensor.collapse_shape %57 [[0], [1, 2, 3]] : tensor<1x8x1x1xf32> into tensor<1x8xf32>
    %58 = tensor.empty() : tensor<1x8xi8>
    %59 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%collapsed_47 : tensor<1x8xf32>) outs(%58 : tensor<1x8xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_25 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_13 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x8xi8>
    %60 = tensor.empty() : tensor<1x8xf32>
    %61 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%59 : tensor<1x8xi8>) outs(%60 : tensor<1x8xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c-128_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_25 : f32
      linalg.yield %73 : f32
    } -> tensor<1x8xf32>
    %62 = tensor.empty() : tensor<8x16xf32>
    %transposed = linalg.transpose ins(%9 : tensor<16x8xf32>) outs(%62 : tensor<8x16xf32>) permutation = [1, 0] 
    %63 = tensor.empty() : tensor<1x16xf32>
    %64 = linalg.fill ins(%cst : f32) outs(%63 : tensor<1x16xf32>) -> tensor<1x16xf32>
    %65 = linalg.matmul ins(%61, %transposed : tensor<1x8xf32>, tensor<8x16xf32>) outs(%64 : tensor<1x16xf32>) -> tensor<1x16xf32>
    %66 = linalg.generic {indexing_maps = [#map2, #map6, #map2], iterator_types = ["parallel", "parallel"]} ins(%65, %cst_3 : tensor<1x16xf32>, tensor<16xf32>) outs(%63 : tensor<1x16xf32>) {
    ^bb0(%in: f32, %in_48: f32, %out: f32):
      %70 = arith.addf %in, %in_48 : f32
      linalg.yield %70 : f32
    } -> tensor<1x16xf32>
    %67 = tensor.empty() : tensor<1x16xi8>
    %68 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%66 : tensor<1x16xf32>) outs(%67 : tensor<1x16xi8>) {
    ^bb0(%in: f32, %out: i8):
      %70 = arith.divf %in, %cst_26 : f32
      %71 = math.roundeven %70 : f32
      %72 = arith.addf %71, %cst_27 : f32
      %73 = arith.maximumf %72, %cst_13 : f32
      %74 = arith.minimumf %73, %cst_14 : f32
      %75 = arith.fptosi %74 : f32 to i8
      linalg.yield %75 : i8
    } -> tensor<1x16xi8>
    %69 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel"]} ins(%68 : tensor<1x16xi8>) outs(%63 : tensor<1x16xf32>) {
    ^bb0(%in: i8, %out: f32):
      %70 = arith.extsi %in : i8 to i64
      %71 = arith.subi %70, %c28_i64 : i64
      %72 = arith.sitofp %71 : i64 to f32
      %73 = arith.mulf %72, %cst_26 : f32
      linalg.yield %73 : f32
    } -> tensor<1x16xf32>
    return %69 : tensor<1x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_torch.float32_1: "0x04000000BC46A4BD313E3B3ED274E0BD1F7397BEF7069F3D3670613EE77FB0BE5EBF163D1251903D6A36263DD6570FBC6F13E1BD24888CBE9E336C3D912673BE199195BE",
      torch_tensor_8_torch.float32_7: "0x04000000505A893C8CB0C4BD2403713E9C32773E90A9EEBC743C2CBEB897163E68A8023E",
      torch_tensor_8_torch.float32_6: "0x040000001EB4293E9B1ED33D1B009EBD4E85A43EA0258A3D2B23B0BD564B9BBB0BC6A73E",
      torch_tensor_8_torch.float32_5: "0x04000000B837FFBD16EEEE3DA045C43D53B727BED2F605BE3311E1BD3EC6B8BD607AAA3C",
      torch_tensor_8_torch.float32_4: "0x0400000084AD113E0B360EBE5C1B92BDB9C22D3E661916BEFBC8323E71FE1ABE27D10ABE",
      torch_tensor_16_torch.float32: "0x04000000385C203B2A20203B3A89103B2ABF153BA738313B106AE93A50FF2D3B9735293B1B8C353BEDB5273B3C76313B93EF053B02AE303BECFA1D3BE5C6303BB4CA1F3B",
      torch_tensor_8_torch.float32_3: "0x0400000022F3FC3AEA26F93A9FC3F33A6610003BDC8CEF3AA5D7FA3A32B0F43A4D89E93A",
      torch_tensor_8_torch.float32_2: "0x0400000000182A3BA227053B1257143B79DC1F3B9A73083B94580B3BDE7EFC3ABF4B193B",
      torch_tensor_8_torch.float32_1: "0x04000000095DA93AFE4AA83A9579A83AD894A83A8ADFAA3ABC369D3AD281AA3A54BCA43A",
      torch_tensor_8_torch.float32: "0x0400000020FDBA3ADFE3C23A02D6C53A58A7BE3A4DF5C53AB40EC23A883EC63A474AC23A",
      torch_tensor_16_torch.int64: "0x080000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_16_8_torch.int8: "0x010000004D9331C2819B3D3681526F6E52E96171548DC87F7A66BDE08DA87781DA21A324EB349C1289517FD11D9A819BA126E90E9AAC8DA0703181EA0B497F2160CFFCAD1D76507FC6F01A6781BC14B034F7DC4A5D7F3BFC6B68BF3B14B5D7D787CB3A7F0A8145D87581E1663FB781FE398685FEE55481EB9AEDBD29878EAE815CEBAF66",
      torch_tensor_8_torch.int64_3: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_16_1_1_torch.int8: "0x0100000057F67F39BB8A4B79B53506E4DD241D57303C742914D06013557FE35DE57768D105C5CAE5FFD181AFF5D5646D563B957F8FD6A62E96C1AFB1C47EF6278172E48B5EDB7CA381993BF18119F731BA9E5DBE5C6AA5C4108528CAC69B3DAD98DEB78136CD5E5EABB2D04EFBD0537F639AE4E678B7B002DF3511AC66571F81425D27CA",
      torch_tensor_8_torch.int64_2: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_1_3_3_torch.int8: "0x0100000081A13BD6CD963409CE9C232D4931E78168FF9E7F528CB6CEAB45977FC85105C45B98B8107FBB9F9AB9C9DBA532019AA621FE6FE8818CCDDA14D940C67F28CB7F249FB159416FF564",
      torch_tensor_8_torch.int64_1: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_4_3_3_torch.int8: "0x010000003FA3E25E667AE69C7FE5CB1FA655519A96F536FCBF0387A5AA6A72D4063A0FBF4A4FF9F07671B67F20AA479F78AD25281F6CCAC990FBC305E52B7026D6C08F6DE71A05AD494907B6C902B6B8EDDB20DEEFCF8A711974EBDF86CF5581D34F4B30E6F6E7D036D4B71DA2E442306EA801DAB8B7210EBEA5957FEAE2D0BF89B44F1CD2CF535D7D263FF6B4814FED350687C024E6852D05D7341BD1734010E79463DFAD522D20E7D8166312C47F03651F734ABF5A0199E383B89E5FE3E84339A4333B9279ABCA8E7F1A75094CD49116F4F2BC03283290430E60629B7B824A093DBB4DC18F2B467FF37B52C09D48BA3B925D26F13BA5E401B6DFC97A6D6F69812C319F36B8152C72BA987B384030D1508C123C5BBEA632979289C0E7B1C88B52E2AC23",
      torch_tensor_8_3_3_3_torch.int8: "0x0100000046C4E63F8151E44513EF250731CBF6F414FF762ACEAFE9C6D50650468150247B558A85C272EA37C47FC96102BC43BB26DBF284C246E17F66FAAB4E28AE534D71B9EBFE139FA645E23E072A1C2E3F8A40A69C08E94EB38A60EC4A2B9D1B20A7C12D18C8D879E84B39AA8F7F07571A295F79AB105F5C4FA4A4B3107FB044B988E54976B11C6E544F5C5222A793C4F1B03028E3322A4F58D47FF1FC85ACB4C85CD69F322952BE1CD2E39BC6D936171F7F7C5704A863E0F692E7AE75929DFCBA2ECEC3075EA53D537FA51FA06FCE4E04F6FC163D15288B5F716B",
      torch_tensor_8_torch.int64: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
#-}
