module {
  func.func @main(%arg0: tensor<3x4x24xf32>) -> tensor<3x8x8xf32> {
    %0 = "tosa.const"() <{values = dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>}> : () -> tensor<8xf32>
    %1 = "tosa.const"() <{values = dense_resource<torch_tensor_8_16_torch.int8> : tensor<8x16xi8>}> : () -> tensor<8x16xi8>
    %2 = "tosa.const"() <{values = dense_resource<torch_tensor_16_12_torch.int8> : tensor<16x12xi8>}> : () -> tensor<16x12xi8>
    %3 = "tosa.const"() <{values = dense_resource<torch_tensor_8_4_3_torch.int8> : tensor<8x4x3xi8>}> : () -> tensor<8x4x3xi8>
    %4 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %5 = tosa.const_shape  {values = dense<[3, 4, 1, 24]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %6 = tosa.const_shape  {values = dense<[8, 4, 1, 3]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %7 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %8 = tosa.const_shape  {values = dense<[3, 8, 12]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %9 = tosa.const_shape  {values = dense<[1, 24, 12]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %10 = tosa.const_shape  {values = dense<[1, 12, 16]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %11 = tosa.const_shape  {values = dense<[24, 16]> : tensor<2xindex>} : () -> !tosa.shape<2>
    %12 = tosa.const_shape  {values = dense<[3, 8, 16]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %13 = tosa.const_shape  {values = dense<[1, 24, 16]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %14 = tosa.const_shape  {values = dense<[1, 16, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %15 = tosa.const_shape  {values = dense<[3, 8, 8]> : tensor<3xindex>} : () -> !tosa.shape<3>
    %16 = "tosa.const"() <{values = dense<0.00226405286> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %17 = "tosa.const"() <{values = dense<0.00226872554> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %18 = "tosa.const"() <{values = dense<0.00195548846> : tensor<1x1xf32>}> : () -> tensor<1x1xf32>
    %19 = "tosa.const"() <{values = dense<45.3185463> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %20 = "tosa.const"() <{values = dense<5.000000e-01> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %21 = "tosa.const"() <{values = dense<2.000000e+00> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %22 = "tosa.const"() <{values = dense<9.000000e+00> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %23 = "tosa.const"() <{values = dense<9> : tensor<1x1x1xi32>}> : () -> tensor<1x1x1xi32>
    %24 = "tosa.const"() <{values = dense<0.0220660213> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %25 = "tosa.const"() <{values = dense<198.039429> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %26 = "tosa.const"() <{values = dense<-1.280000e+02> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %27 = "tosa.const"() <{values = dense<-128> : tensor<1x1x1xi32>}> : () -> tensor<1x1x1xi32>
    %28 = "tosa.const"() <{values = dense<0.00504949968> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %29 = "tosa.const"() <{values = dense_resource<torch_tensor_16_torch.float32> : tensor<1x16xf32>}> : () -> tensor<1x16xf32>
    %30 = "tosa.const"() <{values = dense<304.715027> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %31 = "tosa.const"() <{values = dense<0.00328175467> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %32 = "tosa.const"() <{values = dense<525.097595> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %33 = "tosa.const"() <{values = dense<3.600000e+01> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %34 = "tosa.const"() <{values = dense<36> : tensor<1x1x1xi32>}> : () -> tensor<1x1x1xi32>
    %35 = "tosa.const"() <{values = dense<0.00190440787> : tensor<1x1x1xf32>}> : () -> tensor<1x1x1xf32>
    %36 = tosa.cast %3 : (tensor<8x4x3xi8>) -> tensor<8x4x3xf32>
    %37 = tosa.mul %36, %16, %4 : (tensor<8x4x3xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<8x4x3xf32>
    %38 = tosa.cast %2 : (tensor<16x12xi8>) -> tensor<16x12xf32>
    %39 = tosa.mul %38, %17, %4 : (tensor<16x12xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<16x12xf32>
    %40 = tosa.cast %1 : (tensor<8x16xi8>) -> tensor<8x16xf32>
    %41 = tosa.mul %40, %18, %4 : (tensor<8x16xf32>, tensor<1x1xf32>, tensor<1xi8>) -> tensor<8x16xf32>
    %42 = tosa.mul %arg0, %19, %4 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x4x24xf32>
    %43 = tosa.floor %42 : (tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %44 = tosa.sub %42, %43 : (tensor<3x4x24xf32>, tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %45 = tosa.ceil %42 : (tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %46 = tosa.mul %43, %20, %4 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x4x24xf32>
    %47 = tosa.floor %46 : (tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %48 = tosa.mul %47, %21, %4 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x4x24xf32>
    %49 = tosa.equal %43, %48 : (tensor<3x4x24xf32>, tensor<3x4x24xf32>) -> tensor<3x4x24xi1>
    %50 = tosa.equal %44, %20 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>) -> tensor<3x4x24xi1>
    %51 = tosa.greater %20, %44 : (tensor<1x1x1xf32>, tensor<3x4x24xf32>) -> tensor<3x4x24xi1>
    %52 = tosa.logical_and %50, %49 : (tensor<3x4x24xi1>, tensor<3x4x24xi1>) -> tensor<3x4x24xi1>
    %53 = tosa.logical_or %51, %52 : (tensor<3x4x24xi1>, tensor<3x4x24xi1>) -> tensor<3x4x24xi1>
    %54 = tosa.select %53, %43, %45 : (tensor<3x4x24xi1>, tensor<3x4x24xf32>, tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %55 = tosa.add %54, %22 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>) -> tensor<3x4x24xf32>
    %56 = tosa.clamp %55 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<3x4x24xf32>) -> tensor<3x4x24xf32>
    %57 = tosa.cast %56 : (tensor<3x4x24xf32>) -> tensor<3x4x24xi8>
    %58 = tosa.cast %57 : (tensor<3x4x24xi8>) -> tensor<3x4x24xi32>
    %59 = tosa.sub %58, %23 : (tensor<3x4x24xi32>, tensor<1x1x1xi32>) -> tensor<3x4x24xi32>
    %60 = tosa.cast %59 : (tensor<3x4x24xi32>) -> tensor<3x4x24xf32>
    %61 = tosa.mul %60, %24, %4 : (tensor<3x4x24xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x4x24xf32>
    %62 = tosa.reshape %61, %5 : (tensor<3x4x24xf32>, !tosa.shape<4>) -> tensor<3x4x1x24xf32>
    %63 = tosa.reshape %37, %6 : (tensor<8x4x3xf32>, !tosa.shape<4>) -> tensor<8x4x1x3xf32>
    %64 = tosa.transpose %62 {perms = array<i32: 0, 2, 3, 1>} : (tensor<3x4x1x24xf32>) -> tensor<3x1x24x4xf32>
    %65 = tosa.transpose %63 {perms = array<i32: 0, 2, 3, 1>} : (tensor<8x4x1x3xf32>) -> tensor<8x1x3x4xf32>
    %66 = tosa.conv2d %64, %65, %0, %7, %7 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 2>} : (tensor<3x1x24x4xf32>, tensor<8x1x3x4xf32>, tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<3x1x12x8xf32>
    %67 = tosa.transpose %66 {perms = array<i32: 0, 3, 1, 2>} : (tensor<3x1x12x8xf32>) -> tensor<3x8x1x12xf32>
    %68 = tosa.reshape %67, %8 : (tensor<3x8x1x12xf32>, !tosa.shape<3>) -> tensor<3x8x12xf32>
    %69 = tosa.clamp %68 {max_val = 3.40282347E+38 : f32, min_val = 0.000000e+00 : f32} : (tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %70 = tosa.mul %69, %25, %4 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x12xf32>
    %71 = tosa.floor %70 : (tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %72 = tosa.sub %70, %71 : (tensor<3x8x12xf32>, tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %73 = tosa.ceil %70 : (tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %74 = tosa.mul %71, %20, %4 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x12xf32>
    %75 = tosa.floor %74 : (tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %76 = tosa.mul %75, %21, %4 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x12xf32>
    %77 = tosa.equal %71, %76 : (tensor<3x8x12xf32>, tensor<3x8x12xf32>) -> tensor<3x8x12xi1>
    %78 = tosa.equal %72, %20 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>) -> tensor<3x8x12xi1>
    %79 = tosa.greater %20, %72 : (tensor<1x1x1xf32>, tensor<3x8x12xf32>) -> tensor<3x8x12xi1>
    %80 = tosa.logical_and %78, %77 : (tensor<3x8x12xi1>, tensor<3x8x12xi1>) -> tensor<3x8x12xi1>
    %81 = tosa.logical_or %79, %80 : (tensor<3x8x12xi1>, tensor<3x8x12xi1>) -> tensor<3x8x12xi1>
    %82 = tosa.select %81, %71, %73 : (tensor<3x8x12xi1>, tensor<3x8x12xf32>, tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %83 = tosa.add %82, %26 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>) -> tensor<3x8x12xf32>
    %84 = tosa.clamp %83 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<3x8x12xf32>) -> tensor<3x8x12xf32>
    %85 = tosa.cast %84 : (tensor<3x8x12xf32>) -> tensor<3x8x12xi8>
    %86 = tosa.cast %85 : (tensor<3x8x12xi8>) -> tensor<3x8x12xi32>
    %87 = tosa.sub %86, %27 : (tensor<3x8x12xi32>, tensor<1x1x1xi32>) -> tensor<3x8x12xi32>
    %88 = tosa.cast %87 : (tensor<3x8x12xi32>) -> tensor<3x8x12xf32>
    %89 = tosa.mul %88, %28, %4 : (tensor<3x8x12xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x12xf32>
    %90 = tosa.transpose %39 {perms = array<i32: 1, 0>} : (tensor<16x12xf32>) -> tensor<12x16xf32>
    %91 = tosa.reshape %89, %9 : (tensor<3x8x12xf32>, !tosa.shape<3>) -> tensor<1x24x12xf32>
    %92 = tosa.reshape %90, %10 : (tensor<12x16xf32>, !tosa.shape<3>) -> tensor<1x12x16xf32>
    %93 = tosa.matmul %91, %92, %7, %7 : (tensor<1x24x12xf32>, tensor<1x12x16xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x24x16xf32>
    %94 = tosa.reshape %93, %11 : (tensor<1x24x16xf32>, !tosa.shape<2>) -> tensor<24x16xf32>
    %95 = tosa.add %94, %29 : (tensor<24x16xf32>, tensor<1x16xf32>) -> tensor<24x16xf32>
    %96 = tosa.reshape %95, %12 : (tensor<24x16xf32>, !tosa.shape<3>) -> tensor<3x8x16xf32>
    %97 = tosa.clamp %96 {max_val = 3.40282347E+38 : f32, min_val = 0.000000e+00 : f32} : (tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %98 = tosa.mul %97, %30, %4 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x16xf32>
    %99 = tosa.floor %98 : (tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %100 = tosa.sub %98, %99 : (tensor<3x8x16xf32>, tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %101 = tosa.ceil %98 : (tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %102 = tosa.mul %99, %20, %4 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x16xf32>
    %103 = tosa.floor %102 : (tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %104 = tosa.mul %103, %21, %4 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x16xf32>
    %105 = tosa.equal %99, %104 : (tensor<3x8x16xf32>, tensor<3x8x16xf32>) -> tensor<3x8x16xi1>
    %106 = tosa.equal %100, %20 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>) -> tensor<3x8x16xi1>
    %107 = tosa.greater %20, %100 : (tensor<1x1x1xf32>, tensor<3x8x16xf32>) -> tensor<3x8x16xi1>
    %108 = tosa.logical_and %106, %105 : (tensor<3x8x16xi1>, tensor<3x8x16xi1>) -> tensor<3x8x16xi1>
    %109 = tosa.logical_or %107, %108 : (tensor<3x8x16xi1>, tensor<3x8x16xi1>) -> tensor<3x8x16xi1>
    %110 = tosa.select %109, %99, %101 : (tensor<3x8x16xi1>, tensor<3x8x16xf32>, tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %111 = tosa.add %110, %26 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>) -> tensor<3x8x16xf32>
    %112 = tosa.clamp %111 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<3x8x16xf32>) -> tensor<3x8x16xf32>
    %113 = tosa.cast %112 : (tensor<3x8x16xf32>) -> tensor<3x8x16xi8>
    %114 = tosa.cast %113 : (tensor<3x8x16xi8>) -> tensor<3x8x16xi32>
    %115 = tosa.sub %114, %27 : (tensor<3x8x16xi32>, tensor<1x1x1xi32>) -> tensor<3x8x16xi32>
    %116 = tosa.cast %115 : (tensor<3x8x16xi32>) -> tensor<3x8x16xf32>
    %117 = tosa.mul %116, %31, %4 : (tensor<3x8x16xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x16xf32>
    %118 = tosa.transpose %41 {perms = array<i32: 1, 0>} : (tensor<8x16xf32>) -> tensor<16x8xf32>
    %119 = tosa.reshape %117, %13 : (tensor<3x8x16xf32>, !tosa.shape<3>) -> tensor<1x24x16xf32>
    %120 = tosa.reshape %118, %14 : (tensor<16x8xf32>, !tosa.shape<3>) -> tensor<1x16x8xf32>
    %121 = tosa.matmul %119, %120, %7, %7 : (tensor<1x24x16xf32>, tensor<1x16x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x24x8xf32>
    %122 = tosa.reshape %121, %15 : (tensor<1x24x8xf32>, !tosa.shape<3>) -> tensor<3x8x8xf32>
    %123 = tosa.mul %122, %32, %4 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x8xf32>
    %124 = tosa.floor %123 : (tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %125 = tosa.sub %123, %124 : (tensor<3x8x8xf32>, tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %126 = tosa.ceil %123 : (tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %127 = tosa.mul %124, %20, %4 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x8xf32>
    %128 = tosa.floor %127 : (tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %129 = tosa.mul %128, %21, %4 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x8xf32>
    %130 = tosa.equal %124, %129 : (tensor<3x8x8xf32>, tensor<3x8x8xf32>) -> tensor<3x8x8xi1>
    %131 = tosa.equal %125, %20 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>) -> tensor<3x8x8xi1>
    %132 = tosa.greater %20, %125 : (tensor<1x1x1xf32>, tensor<3x8x8xf32>) -> tensor<3x8x8xi1>
    %133 = tosa.logical_and %131, %130 : (tensor<3x8x8xi1>, tensor<3x8x8xi1>) -> tensor<3x8x8xi1>
    %134 = tosa.logical_or %132, %133 : (tensor<3x8x8xi1>, tensor<3x8x8xi1>) -> tensor<3x8x8xi1>
    %135 = tosa.select %134, %124, %126 : (tensor<3x8x8xi1>, tensor<3x8x8xf32>, tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %136 = tosa.add %135, %33 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>) -> tensor<3x8x8xf32>
    %137 = tosa.clamp %136 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<3x8x8xf32>) -> tensor<3x8x8xf32>
    %138 = tosa.cast %137 : (tensor<3x8x8xf32>) -> tensor<3x8x8xi8>
    %139 = tosa.cast %138 : (tensor<3x8x8xi8>) -> tensor<3x8x8xi32>
    %140 = tosa.sub %139, %34 : (tensor<3x8x8xi32>, tensor<1x1x1xi32>) -> tensor<3x8x8xi32>
    %141 = tosa.cast %140 : (tensor<3x8x8xi32>) -> tensor<3x8x8xf32>
    %142 = tosa.mul %141, %35, %4 : (tensor<3x8x8xf32>, tensor<1x1x1xf32>, tensor<1xi8>) -> tensor<3x8x8xf32>
    return %142 : tensor<3x8x8xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_8_torch.float32: "0x040000004A96C93D02CC533DAE7BFBBDB8F7B2BD765E873E89C55ABDA0A8263E8FFEFF3D",
      torch_tensor_8_16_torch.int8: "0x0100000088CF5483D34E4A2FE7F6E8D135D4B81DA4E541306DA901DAB8B8200DBFA6967DEAE2D1C08BB54E1CD3D0525C7B253EF6B5834EED350689C124E6852D05D7341BD1734010E79463DFAD522D20E7D8166312C47F03651F734ABF5A0199E58DBEA557E5EA3D34AC2F369A6FB2CE9775186C0845D79A15F5F3C103252E993E0D585A",
      torch_tensor_16_12_torch.int8: "0x01000000AE947A07571A295F79AC105F5C4FA4A4B3107FB044BA88E54976B11C6E544F5A5021A995C6F1B22F27E331294E56D57CF1FC88AEB6CA5AD6A1312952BE1CD2E39BC6D936171F7F7C5704A863E0F692E7AE75929DFCBB2ECFC4075CA63C527CA71FA26DCF4D04F6FC163C14278E5D6F695EA4D1709F739CA63EA5E35D6578E69D7DE5CC1FA754509B97F535FCBF0388A6AB6970D506390FC0494EF9F0746FB87C1FAB46A176AE24271E6ACBCA92FBC405E62A6E26D7C2916BE81A05AF484706B8",
      torch_tensor_8_4_3_torch.int8: "0x0100000042C8E73C884CE64112F023062FCEF7F512FF6F28D1B3EBC9D7064C45834F2479548C87C370EB37C57DCA6002BD42BC25DBF285C345E17F66FAAB4E28AE534D71B9EBFE139FA645E23E072A1C2E3F8A40A6A008EA4BB68F5DED4829A01A1FABC4",
      torch_tensor_16_torch.float32: "0x040000002735FBBDC043823BA2E328BE2FEF24BE8B6030BDFA3CAABD3F21913D62659BBD91BE1CBD16A7E1BDF31187BEDDE6803E6395613DFA2A843E1A8F3EBDED9394BD"
    }
  }
#-}
