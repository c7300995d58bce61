#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
module {
  func.func @main(%arg0: tensor<2x4x5x5xf32>) -> tensor<2x4x10x10xf32> {
    %c-128_i64 = arith.constant -128 : i64
    %c-4_i64 = arith.constant -4 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %c20_i64 = arith.constant 20 : i64
    %cst_0 = arith.constant dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>
    %cst_1 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_2 = arith.constant 9.26203327E-4 : f32
    %cst_3 = arith.constant 0.00272666384 : f32
    %cst_4 = arith.constant -1.280000e+02 : f32
    %cst_5 = arith.constant 1.270000e+02 : f32
    %cst_6 = arith.constant 0.0185931902 : f32
    %cst_7 = arith.constant -4.000000e+00 : f32
    %c2 = arith.constant 2 : index
    %cst_8 = arith.constant 0.00221171346 : f32
    %cst_9 = arith.constant 0.00290411175 : f32
    %cst_10 = arith.constant 2.000000e+01 : f32
    %cst_11 = arith.constant dense_resource<torch_tensor_4_8_1_1_torch.int8> : tensor<4x8x1x1xi8>
    %cst_12 = arith.constant dense_resource<torch_tensor_4_8_3_3_torch.int8> : tensor<4x8x3x3xi8>
    %0 = tensor.empty() : tensor<4x8x3x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_12 : tensor<4x8x3x3xi8>) outs(%0 : tensor<4x8x3x3xf32>) {
    ^bb0(%in: i8, %out: f32):
      %24 = arith.sitofp %in : i8 to f32
      %25 = arith.mulf %24, %cst_2 : f32
      linalg.yield %25 : f32
    } -> tensor<4x8x3x3xf32>
    %2 = tensor.empty() : tensor<4x8x1x1xf32>
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%cst_11 : tensor<4x8x1x1xi8>) outs(%2 : tensor<4x8x1x1xf32>) {
    ^bb0(%in: i8, %out: f32):
      %24 = arith.sitofp %in : i8 to f32
      %25 = arith.mulf %24, %cst_3 : f32
      linalg.yield %25 : f32
    } -> tensor<4x8x1x1xf32>
    %4 = tensor.empty() : tensor<2x4x5x5xi8>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x4x5x5xf32>) outs(%4 : tensor<2x4x5x5xi8>) {
    ^bb0(%in: f32, %out: i8):
      %24 = arith.divf %in, %cst_6 : f32
      %25 = math.roundeven %24 : f32
      %26 = arith.addf %25, %cst_7 : f32
      %27 = arith.maximumf %26, %cst_4 : f32
      %28 = arith.minimumf %27, %cst_5 : f32
      %29 = arith.fptosi %28 : f32 to i8
      linalg.yield %29 : i8
    } -> tensor<2x4x5x5xi8>
    %6 = tensor.empty() : tensor<2x4x5x5xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%5 : tensor<2x4x5x5xi8>) outs(%6 : tensor<2x4x5x5xf32>) {
    ^bb0(%in: i8, %out: f32):
      %24 = arith.extsi %in : i8 to i64
      %25 = arith.subi %24, %c-4_i64 : i64
      %26 = arith.sitofp %25 : i64 to f32
      %27 = arith.mulf %26, %cst_6 : f32
      linalg.yield %27 : f32
    } -> tensor<2x4x5x5xf32>
    %8 = tensor.empty() : tensor<8x4x3x3xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<8x4x3x3xf32>) -> tensor<8x4x3x3xf32>
    %10 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%9 : tensor<8x4x3x3xf32>) {
    ^bb0(%out: f32):
      %24 = linalg.index 0 : index
      %25 = linalg.index 1 : index
      %26 = linalg.index 2 : index
      %27 = linalg.index 3 : index
      %28 = arith.subi %c2, %26 : index
      %29 = arith.subi %c2, %27 : index
      %extracted = tensor.extract %1[%25, %24, %28, %29] : tensor<4x8x3x3xf32>
      linalg.yield %extracted : f32
    } -> tensor<8x4x3x3xf32>
    %11 = tensor.empty() : tensor<2x4x12x12xf32>
    %12 = linalg.fill ins(%cst : f32) outs(%11 : tensor<2x4x12x12xf32>) -> tensor<2x4x12x12xf32>
    %inserted_slice = tensor.insert_slice %7 into %12[0, 0, 1, 1] [2, 4, 5, 5] [1, 1, 2, 2] : tensor<2x4x5x5xf32> into tensor<2x4x12x12xf32>
    %13 = tensor.empty() : tensor<2x8x10x10xf32>
    %broadcasted = linalg.broadcast ins(%cst_1 : tensor<8xf32>) outs(%13 : tensor<2x8x10x10xf32>) dimensions = [0, 2, 3] 
    %14 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%inserted_slice, %10 : tensor<2x4x12x12xf32>, tensor<8x4x3x3xf32>) outs(%broadcasted : tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%14 : tensor<2x8x10x10xf32>) outs(%13 : tensor<2x8x10x10xf32>) {
    ^bb0(%in: f32, %out: f32):
      %24 = arith.cmpf ugt, %in, %cst : f32
      %25 = arith.select %24, %in, %cst : f32
      linalg.yield %25 : f32
    } -> tensor<2x8x10x10xf32>
    %16 = tensor.empty() : tensor<2x8x10x10xi8>
    %17 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15 : tensor<2x8x10x10xf32>) outs(%16 : tensor<2x8x10x10xi8>) {
    ^bb0(%in: f32, %out: i8):
      %24 = arith.divf %in, %cst_8 : f32
      %25 = math.roundeven %24 : f32
      %26 = arith.addf %25, %cst_4 : f32
      %27 = arith.maximumf %26, %cst_4 : f32
      %28 = arith.minimumf %27, %cst_5 : f32
      %29 = arith.fptosi %28 : f32 to i8
      linalg.yield %29 : i8
    } -> tensor<2x8x10x10xi8>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17 : tensor<2x8x10x10xi8>) outs(%13 : tensor<2x8x10x10xf32>) {
    ^bb0(%in: i8, %out: f32):
      %24 = arith.extsi %in : i8 to i64
      %25 = arith.subi %24, %c-128_i64 : i64
      %26 = arith.sitofp %25 : i64 to f32
      %27 = arith.mulf %26, %cst_8 : f32
      linalg.yield %27 : f32
    } -> tensor<2x8x10x10xf32>
    %19 = tensor.empty() : tensor<2x4x10x10xf32>
    %broadcasted_13 = linalg.broadcast ins(%cst_0 : tensor<4xf32>) outs(%19 : tensor<2x4x10x10xf32>) dimensions = [0, 2, 3] 
    %20 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>} ins(%18, %3 : tensor<2x8x10x10xf32>, tensor<4x8x1x1xf32>) outs(%broadcasted_13 : tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %21 = tensor.empty() : tensor<2x4x10x10xi8>
    %22 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%20 : tensor<2x4x10x10xf32>) outs(%21 : tensor<2x4x10x10xi8>) {
    ^bb0(%in: f32, %out: i8):
      %24 = arith.divf %in, %cst_9 : f32
      %25 = math.roundeven %24 : f32
      %26 = arith.addf %25, %cst_10 : f32
      %27 = arith.maximumf %26, %cst_4 : f32
      %28 = arith.minimumf %27, %cst_5 : f32
      %29 = arith.fptosi %28 : f32 to i8
      linalg.yield %29 : i8
    } -> tensor<2x4x10x10xi8>
    %23 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22 : tensor<2x4x10x10xi8>) outs(%19 : tensor<2x4x10x10xf32>) {
    ^bb0(%in: i8, %out: f32):
      %24 = arith.extsi %in : i8 to i64
      %25 = arith.subi %24, %c20_i64 : i64
      %26 = arith.sitofp %25 : i64 to f32
      %27 = arith.mulf %26, %cst_9 : f32
      linalg.yield %27 : f32
    } -> tensor<2x4x10x10xf32>
    return %23 : tensor<2x4x10x10xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x0400000084D782BE60879ABDB701393EF54D073E",
      torch_tensor_8_torch.float32: "0x0400000075E4B6BCD4E0C23CADD98E3B6BCF99BDD1ED873D1D43873D367AC23B662989BD",
      torch_tensor_4_8_1_1_torch.int8: "0x01000000C902B6B8EDDB20DEEFCF8A711974EBDF86CF5581D34F4B30E6F6E7D036D4B71D",
      torch_tensor_4_8_3_3_torch.int8: "0x0100000042C8E73C884CE64112F023062ECEF7F512FF6F28D1B3EBC9D7064C45844F2479548C87C370EB36C57DCA5F02BD41BC25DBF286C345E17F66FAAB4D27AE534D71B9EBFE139FA645E23E072A1C2E3F8A40A7A008EA4BB68F5DED4829A11A1FABC42B17CAD975E84837AE947A07571A295F79AC105F5C4FA4A4B3107FB044BA88E54976B11C6E544F5A5021A995C6F1B22F27E331294E56D57CF1FC88AEB6CA5AD6A1312952BE1CD2E39BC6D936171F7F7C5704A863E0F692E7AE75929DFCBB2ECFC4075CA63C527CA71FA26DCF4D04F6FC163C14278E5D6F695EA4D1709F739CA63EA5E35D6578E69D7DE5CC1FA754509B97F535FCBF0388A6AB6970D506390FC0494EF9F0746FB87C1FAB46A176AE24271E6ACBCA92FBC405E62A6E26D7C2916B"
    }
  }
#-}
