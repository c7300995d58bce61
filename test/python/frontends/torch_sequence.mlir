#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d0)>
#map4 = affine_map<()[s0] -> (s0 * 8)>
#map5 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<?x4x24xf32>) -> tensor<?x8x8xf32> {
    %c0 = arith.constant 0 : index
    %c8 = arith.constant 8 : index
    %c-128_i64 = arith.constant -128 : i64
    %c9_i64 = arith.constant 9 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %c36_i64 = arith.constant 36 : i64
    %cst_0 = arith.constant dense_resource<torch_tensor_16_torch.float32_1> : tensor<16xf32>
    %cst_1 = arith.constant dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %cst_4 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_5 = arith.constant -1.280000e+02 : f32
    %cst_6 = arith.constant 1.270000e+02 : f32
    %cst_7 = arith.constant 0.0220660213 : f32
    %cst_8 = arith.constant 9.000000e+00 : f32
    %cst_9 = arith.constant 0.00504949968 : f32
    %cst_10 = arith.constant 0.00328175467 : f32
    %cst_11 = arith.constant 0.00190440787 : f32
    %cst_12 = arith.constant 3.600000e+01 : f32
    %cst_13 = arith.constant dense_resource<torch_tensor_8_torch.int64_1> : tensor<8xi64>
    %cst_14 = arith.constant dense_resource<torch_tensor_8_16_torch.int8> : tensor<8x16xi8>
    %cst_15 = arith.constant dense_resource<torch_tensor_16_torch.int64> : tensor<16xi64>
    %cst_16 = arith.constant dense_resource<torch_tensor_16_12_torch.int8> : tensor<16x12xi8>
    %cst_17 = arith.constant dense_resource<torch_tensor_8_torch.int64> : tensor<8xi64>
    %cst_18 = arith.constant dense_resource<torch_tensor_8_4_3_torch.int8> : tensor<8x4x3xi8>
    %0 = tensor.empty() : tensor<8x4x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_18, %cst_4, %cst_17 : tensor<8x4x3xi8>, tensor<8xf32>, tensor<8xi64>) outs(%0 : tensor<8x4x3xf32>) {
    ^bb0(%in: i8, %in_22: f32, %in_23: i64, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %in_23 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %in_22 : f32
      linalg.yield %41 : f32
    } -> tensor<8x4x3xf32>
    %2 = tensor.empty() : tensor<16x12xf32>
    %3 = linalg.generic {indexing_maps = [#map2, #map3, #map3, #map2], iterator_types = ["parallel", "parallel"]} ins(%cst_16, %cst_3, %cst_15 : tensor<16x12xi8>, tensor<16xf32>, tensor<16xi64>) outs(%2 : tensor<16x12xf32>) {
    ^bb0(%in: i8, %in_22: f32, %in_23: i64, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %in_23 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %in_22 : f32
      linalg.yield %41 : f32
    } -> tensor<16x12xf32>
    %4 = tensor.empty() : tensor<8x16xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map3, #map3, #map2], iterator_types = ["parallel", "parallel"]} ins(%cst_14, %cst_2, %cst_13 : tensor<8x16xi8>, tensor<8xf32>, tensor<8xi64>) outs(%4 : tensor<8x16xf32>) {
    ^bb0(%in: i8, %in_22: f32, %in_23: i64, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %in_23 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %in_22 : f32
      linalg.yield %41 : f32
    } -> tensor<8x16xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x4x24xf32>
    %6 = tensor.empty(%dim) : tensor<?x4x24xi8>
    %7 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<?x4x24xf32>) outs(%6 : tensor<?x4x24xi8>) {
    ^bb0(%in: f32, %out: i8):
      %38 = arith.divf %in, %cst_7 : f32
      %39 = math.roundeven %38 : f32
      %40 = arith.addf %39, %cst_8 : f32
      %41 = arith.maximumf %40, %cst_5 : f32
      %42 = arith.minimumf %41, %cst_6 : f32
      %43 = arith.fptosi %42 : f32 to i8
      linalg.yield %43 : i8
    } -> tensor<?x4x24xi8>
    %8 = tensor.empty(%dim) : tensor<?x4x24xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<?x4x24xi8>) outs(%8 : tensor<?x4x24xf32>) {
    ^bb0(%in: i8, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %c9_i64 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %cst_7 : f32
      linalg.yield %41 : f32
    } -> tensor<?x4x24xf32>
    %padded = tensor.pad %9 low[0, 0, 1] high[0, 0, 1] {
    ^bb0(%arg1: index, %arg2: index, %arg3: index):
      tensor.yield %cst : f32
    } : tensor<?x4x24xf32> to tensor<?x4x26xf32>
    %10 = tensor.empty(%dim) : tensor<?x8x12xf32>
    %broadcasted = linalg.broadcast ins(%cst_1 : tensor<8xf32>) outs(%10 : tensor<?x8x12xf32>) dimensions = [0, 2] 
    %11 = linalg.conv_1d_ncw_fcw {dilations = dense<1> : vector<1xi64>, strides = dense<2> : vector<1xi64>} ins(%padded, %1 : tensor<?x4x26xf32>, tensor<8x4x3xf32>) outs(%broadcasted : tensor<?x8x12xf32>) -> tensor<?x8x12xf32>
    %12 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<?x8x12xf32>) outs(%10 : tensor<?x8x12xf32>) {
    ^bb0(%in: f32, %out: f32):
      %38 = arith.cmpf ugt, %in, %cst : f32
      %39 = arith.select %38, %in, %cst : f32
      linalg.yield %39 : f32
    } -> tensor<?x8x12xf32>
    %13 = tensor.empty(%dim) : tensor<?x8x12xi8>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<?x8x12xf32>) outs(%13 : tensor<?x8x12xi8>) {
    ^bb0(%in: f32, %out: i8):
      %38 = arith.divf %in, %cst_9 : f32
      %39 = math.roundeven %38 : f32
      %40 = arith.addf %39, %cst_5 : f32
      %41 = arith.maximumf %40, %cst_5 : f32
      %42 = arith.minimumf %41, %cst_6 : f32
      %43 = arith.fptosi %42 : f32 to i8
      linalg.yield %43 : i8
    } -> tensor<?x8x12xi8>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%14 : tensor<?x8x12xi8>) outs(%10 : tensor<?x8x12xf32>) {
    ^bb0(%in: i8, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %c-128_i64 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %cst_9 : f32
      linalg.yield %41 : f32
    } -> tensor<?x8x12xf32>
    %collapsed = tensor.collapse_shape %15 [[0, 1], [2]] : tensor<?x8x12xf32> into tensor<?x12xf32>
    %16 = tensor.empty() : tensor<12x16xf32>
    %transposed = linalg.transpose ins(%3 : tensor<16x12xf32>) outs(%16 : tensor<12x16xf32>) permutation = [1, 0] 
    %17 = affine.apply #map4()[%dim]
    %18 = tensor.empty(%17) : tensor<?x16xf32>
    %19 = linalg.fill ins(%cst : f32) outs(%18 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %20 = linalg.matmul ins(%collapsed, %transposed : tensor<?x12xf32>, tensor<12x16xf32>) outs(%19 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %21 = linalg.generic {indexing_maps = [#map2, #map5, #map2], iterator_types = ["parallel", "parallel"]} ins(%20, %cst_0 : tensor<?x16xf32>, tensor<16xf32>) outs(%18 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_22: f32, %out: f32):
      %38 = arith.addf %in, %in_22 : f32
      linalg.yield %38 : f32
    } -> tensor<?x16xf32>
    %22 = arith.divsi %17, %c8 : index
    %expanded = tensor.expand_shape %21 [[0, 1], [2]] output_shape [%22, 8, 16] : tensor<?x16xf32> into tensor<?x8x16xf32>
    %23 = tensor.empty(%22) : tensor<?x8x16xf32>
    %24 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded : tensor<?x8x16xf32>) outs(%23 : tensor<?x8x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %38 = arith.cmpf ugt, %in, %cst : f32
      %39 = arith.select %38, %in, %cst : f32
      linalg.yield %39 : f32
    } -> tensor<?x8x16xf32>
    %25 = tensor.empty(%22) : tensor<?x8x16xi8>
    %26 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%24 : tensor<?x8x16xf32>) outs(%25 : tensor<?x8x16xi8>) {
    ^bb0(%in: f32, %out: i8):
      %38 = arith.divf %in, %cst_10 : f32
      %39 = math.roundeven %38 : f32
      %40 = arith.addf %39, %cst_5 : f32
      %41 = arith.maximumf %40, %cst_5 : f32
      %42 = arith.minimumf %41, %cst_6 : f32
      %43 = arith.fptosi %42 : f32 to i8
      linalg.yield %43 : i8
    } -> tensor<?x8x16xi8>
    %27 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%26 : tensor<?x8x16xi8>) outs(%23 : tensor<?x8x16xf32>) {
    ^bb0(%in: i8, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %c-128_i64 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %cst_10 : f32
      linalg.yield %41 : f32
    } -> tensor<?x8x16xf32>
    %28 = tensor.empty() : tensor<16x8xf32>
    %transposed_19 = linalg.transpose ins(%5 : tensor<8x16xf32>) outs(%28 : tensor<16x8xf32>) permutation = [1, 0] 
    %collapsed_20 = tensor.collapse_shape %27 [[0, 1], [2]] : tensor<?x8x16xf32> into tensor<?x16xf32>
    %29 = affine.apply #map4()[%22]
    %30 = tensor.empty(%29) : tensor<?x8xf32>
    %31 = linalg.fill ins(%cst : f32) outs(%30 : tensor<?x8xf32>) -> tensor<?x8xf32>
    %32 = linalg.matmul ins(%collapsed_20, %transposed_19 : tensor<?x16xf32>, tensor<16x8xf32>) outs(%31 : tensor<?x8xf32>) -> tensor<?x8xf32>
    %33 = arith.divsi %29, %c8 : index
    %expanded_21 = tensor.expand_shape %32 [[0, 1], [2]] output_shape [%33, 8, 8] : tensor<?x8xf32> into tensor<?x8x8xf32>
    %34 = tensor.empty(%33) : tensor<?x8x8xi8>
    %35 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_21 : tensor<?x8x8xf32>) outs(%34 : tensor<?x8x8xi8>) {
    ^bb0(%in: f32, %out: i8):
      %38 = arith.divf %in, %cst_11 : f32
      %39 = math.roundeven %38 : f32
      %40 = arith.addf %39, %cst_12 : f32
      %41 = arith.maximumf %40, %cst_5 : f32
      %42 = arith.minimumf %41, %cst_6 : f32
      %43 = arith.fptosi %42 : f32 to i8
      linalg.yield %43 : i8
    } -> tensor<?x8x8xi8>
    %36 = tensor.empty(%33) : tensor<?x8x8xf32>
    %37 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%35 : tensor<?x8x8xi8>) outs(%36 : tensor<?x8x8xf32>) {
    ^bb0(%in: i8, %out: f32):
      %38 = arith.extsi %in : i8 to i64
      %39 = arith.subi %38, %c36_i64 : i64
      %40 = arith.sitofp %39 : i64 to f32
      %41 = arith.mulf %40, %cst_11 : f32
      linalg.yield %41 : f32
    } -> tensor<?x8x8xf32>
    return %37 : tensor<?x8x8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_torch.float32_1: "0x040000002735FBBDC043823BA2E328BE2FEF24BE8B6030BDFA3CAABD3F21913D62659BBD91BE1CBD16A7E1BDF31187BEDDE6803E6395613DFA2A843E1A8F3EBDED9394BD",
      torch_tensor_8_torch.float32_2: "0x040000004A96C93D02CC533DAE7BFBBDB8F7B2BD765E873E89C55ABDA0A8263E8FFEFF3D",
      torch_tensor_8_torch.float32_1: "0x040000005FB6FC3A43DFFC3ACC94F83AF8C5FC3AB9C9E73AA727003B1AD2EB3A28D9CF3A",
      torch_tensor_16_torch.float32: "0x0400000082FD0E3BF977143BB94B0A3B078B113B049B0C3BE6AE143B9FE2083BB4B7113BCD5BFE3A0625073B4BAC123B77040C3B5E50033BF7BE113BD716013BB1EB013B",
      torch_tensor_8_torch.float32: "0x04000000D83D0C3B7C38023B0E9F113BE72A123B8160143BE11D043B6EF5093B776D043B",
      torch_tensor_8_torch.int64_1: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_16_torch.int8: "0x0100000086CF5581D34F4B30E6F6E7D036D4B71DA2E442306EA801DAB8B7210EBEA5957FEAE2D0BE87B3511DD1CE545F7F2640F5B4814FED350687C024E6832D05D6341BCC7F4712E5886DDCA55B3223E4D4186D12C47F03651F734ABF5A0199E58DBEA55FE3E84339A4333B9279ABCA8E7F1A750A56CE8219F2F0B3032D39814C106D6F",
      torch_tensor_16_torch.int64: "0x080000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_16_12_torch.int8: "0x01000000AA8F7F075B1B2B637DA811635C4FA4A4B3107FB044B988E54F7FAB1E765B55615723A28DC4F1B03028E3322A4F58D47FF0FB81A9B1C660D49B342B57BE1CD2E39BC6D936171F7F7C5E04A06CDDF589E5A77F8994FCBA2ECEC3075EA53D537FA524927FC65A04F4FB1946182D82667A74679BCC7B957F929D3FA3E25E667AE69C7FE5CB1FA259559591F439FCBB0381A1A0777FCF064011B85359F8EE7671B67F20AA479F78AD2528237AC3C281FABB06E2317F2BD1B9817BE41D05A3525207AD",
      torch_tensor_8_torch.int64: "0x0800000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000",
      torch_tensor_8_4_3_torch.int8: "0x0100000046C4E63F8151E44513EF250735C7F5F315FF7F2DCAA8E8C1D6064D478151247B568A84C172EA37C47FC96102BC43BB26DBF285C345E17F66FAAB4E28A35D577FB0E8FD15939A4EDE43082D1E32448145A09908E954AD8168EB502E951D22A0BC"
    }
  }
#-}
