module {
  func.func @main(%arg0: tensor<2x4x5x5xf32>) -> tensor<2x4x10x10xf32> {
    %0 = "tosa.const"() <{values = dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>}> : () -> tensor<4xf32>
    %1 = "tosa.const"() <{values = dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>}> : () -> tensor<8xf32>
    %2 = "tosa.const"() <{values = dense_resource<torch_tensor_4_8_1_1_torch.int8> : tensor<4x8x1x1xi8>}> : () -> tensor<4x8x1x1xi8>
    %3 = "tosa.const"() <{values = dense_resource<torch_tensor_4_8_3_3_torch.int8> : tensor<4x8x3x3xi8>}> : () -> tensor<4x8x3x3xi8>
    %4 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %5 = "tosa.const"() <{values = dense<0.000000e+00> : tensor<1xf32>}> : () -> tensor<1xf32>
    %6 = tosa.const_shape  {values = dense<[2, 10, 10, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %7 = tosa.const_shape  {values = dense<[0, 1, 1, 0]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %8 = "tosa.const"() <{values = dense<9.26203327E-4> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %9 = "tosa.const"() <{values = dense<0.00272666384> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %10 = "tosa.const"() <{values = dense<53.7831306> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %11 = "tosa.const"() <{values = dense<5.000000e-01> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %12 = "tosa.const"() <{values = dense<2.000000e+00> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %13 = "tosa.const"() <{values = dense<-4.000000e+00> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %14 = "tosa.const"() <{values = dense<-4> : tensor<1x1x1x1xi32>}> : () -> tensor<1x1x1x1xi32>
    %15 = "tosa.const"() <{values = dense<0.0185931902> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %16 = "tosa.const"() <{values = dense<452.138123> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %17 = "tosa.const"() <{values = dense<-1.280000e+02> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %18 = "tosa.const"() <{values = dense<-128> : tensor<1x1x1x1xi32>}> : () -> tensor<1x1x1x1xi32>
    %19 = "tosa.const"() <{values = dense<0.00221171346> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %20 = tosa.const_shape  {values = dense<[4, 1, 1, 8]> : tensor<4xindex>} : () -> !tosa.shape<4>
    %21 = "tosa.const"() <{values = dense<344.339355> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %22 = "tosa.const"() <{values = dense<2.000000e+01> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %23 = "tosa.const"() <{values = dense<20> : tensor<1x1x1x1xi32>}> : () -> tensor<1x1x1x1xi32>
    %24 = "tosa.const"() <{values = dense<0.00290411175> : tensor<1x1x1x1xf32>}> : () -> tensor<1x1x1x1xf32>
    %25 = tosa.cast %3 : (tensor<4x8x3x3xi8>) -> tensor<4x8x3x3xf32>
    %26 = tosa.mul %25, %8, %4 : (tensor<4x8x3x3xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<4x8x3x3xf32>
    %27 = tosa.cast %2 : (tensor<4x8x1x1xi8>) -> tensor<4x8x1x1xf32>
    %28 = tosa.mul %27, %9, %4 : (tensor<4x8x1x1xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<4x8x1x1xf32>
    %29 = tosa.mul %arg0, %10, %4 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x5x5xf32>
    %30 = tosa.floor %29 : (tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %31 = tosa.sub %29, %30 : (tensor<2x4x5x5xf32>, tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %32 = tosa.ceil %29 : (tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %33 = tosa.mul %30, %11, %4 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x5x5xf32>
    %34 = tosa.floor %33 : (tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %35 = tosa.mul %34, %12, %4 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x5x5xf32>
    %36 = tosa.equal %30, %35 : (tensor<2x4x5x5xf32>, tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xi1>
    %37 = tosa.equal %31, %11 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>) -> tensor<2x4x5x5xi1>
    %38 = tosa.greater %11, %31 : (tensor<1x1x1x1xf32>, tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xi1>
    %39 = tosa.logical_and %37, %36 : (tensor<2x4x5x5xi1>, tensor<2x4x5x5xi1>) -> tensor<2x4x5x5xi1>
    %40 = tosa.logical_or %38, %39 : (tensor<2x4x5x5xi1>, tensor<2x4x5x5xi1>) -> tensor<2x4x5x5xi1>
    %41 = tosa.select %40, %30, %32 : (tensor<2x4x5x5xi1>, tensor<2x4x5x5xf32>, tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %42 = tosa.add %41, %13 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>) -> tensor<2x4x5x5xf32>
    %43 = tosa.clamp %42 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xf32>
    %44 = tosa.cast %43 : (tensor<2x4x5x5xf32>) -> tensor<2x4x5x5xi8>
    %45 = tosa.cast %44 : (tensor<2x4x5x5xi8>) -> tensor<2x4x5x5xi32>
    %46 = tosa.sub %45, %14 : (tensor<2x4x5x5xi32>, tensor<1x1x1x1xi32>) -> tensor<2x4x5x5xi32>
    %47 = tosa.cast %46 : (tensor<2x4x5x5xi32>) -> tensor<2x4x5x5xf32>
    %48 = tosa.mul %47, %15, %4 : (tensor<2x4x5x5xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x5x5xf32>
    %49 = tosa.transpose %48 {perms = array<i32: 0, 2, 3, 1>} : (tensor<2x4x5x5xf32>) -> tensor<2x5x5x4xf32>
    %50 = tosa.transpose %26 {perms = array<i32: 1, 2, 3, 0>} : (tensor<4x8x3x3xf32>) -> tensor<8x3x3x4xf32>
    %51 = tosa.transpose_conv2d %49, %50, %1, %5, %5 {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 2, 2>} : (tensor<2x5x5x4xf32>, tensor<8x3x3x4xf32>, tensor<8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x11x11x8xf32>
    %52 = tosa.slice %51, %7, %6 : (tensor<2x11x11x8xf32>, !tosa.shape<4>, !tosa.shape<4>) -> tensor<2x10x10x8xf32>
    %53 = tosa.transpose %52 {perms = array<i32: 0, 3, 1, 2>} : (tensor<2x10x10x8xf32>) -> tensor<2x8x10x10xf32>
    %54 = tosa.clamp %53 {max_val = 3.40282347E+38 : f32, min_val = 0.000000e+00 : f32} : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %55 = tosa.mul %54, %16, %4 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x8x10x10xf32>
    %56 = tosa.floor %55 : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %57 = tosa.sub %55, %56 : (tensor<2x8x10x10xf32>, tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %58 = tosa.ceil %55 : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %59 = tosa.mul %56, %11, %4 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x8x10x10xf32>
    %60 = tosa.floor %59 : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %61 = tosa.mul %60, %12, %4 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x8x10x10xf32>
    %62 = tosa.equal %56, %61 : (tensor<2x8x10x10xf32>, tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xi1>
    %63 = tosa.equal %57, %11 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>) -> tensor<2x8x10x10xi1>
    %64 = tosa.greater %11, %57 : (tensor<1x1x1x1xf32>, tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xi1>
    %65 = tosa.logical_and %63, %62 : (tensor<2x8x10x10xi1>, tensor<2x8x10x10xi1>) -> tensor<2x8x10x10xi1>
    %66 = tosa.logical_or %64, %65 : (tensor<2x8x10x10xi1>, tensor<2x8x10x10xi1>) -> tensor<2x8x10x10xi1>
    %67 = tosa.select %66, %56, %58 : (tensor<2x8x10x10xi1>, tensor<2x8x10x10xf32>, tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %68 = tosa.add %67, %17 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>) -> tensor<2x8x10x10xf32>
    %69 = tosa.clamp %68 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xf32>
    %70 = tosa.cast %69 : (tensor<2x8x10x10xf32>) -> tensor<2x8x10x10xi8>
    %71 = tosa.cast %70 : (tensor<2x8x10x10xi8>) -> tensor<2x8x10x10xi32>
    %72 = tosa.sub %71, %18 : (tensor<2x8x10x10xi32>, tensor<1x1x1x1xi32>) -> tensor<2x8x10x10xi32>
    %73 = tosa.cast %72 : (tensor<2x8x10x10xi32>) -> tensor<2x8x10x10xf32>
    %74 = tosa.mul %73, %19, %4 : (tensor<2x8x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x8x10x10xf32>
    %75 = tosa.transpose %74 {perms = array<i32: 0, 2, 3, 1>} : (tensor<2x8x10x10xf32>) -> tensor<2x10x10x8xf32>
    %76 = tosa.reshape %28, %20 : (tensor<4x8x1x1xf32>, !tosa.shape<4>) -> tensor<4x1x1x8xf32>
    %77 = tosa.conv2d %75, %76, %0, %5, %5 {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>} : (tensor<2x10x10x8xf32>, tensor<4x1x1x8xf32>, tensor<4xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x10x10x4xf32>
    %78 = tosa.transpose %77 {perms = array<i32: 0, 3, 1, 2>} : (tensor<2x10x10x4xf32>) -> tensor<2x4x10x10xf32>
    %79 = tosa.mul %78, %21, %4 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x10x10xf32>
    %80 = tosa.floor %79 : (tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %81 = tosa.sub %79, %80 : (tensor<2x4x10x10xf32>, tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %82 = tosa.ceil %79 : (tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %83 = tosa.mul %80, %11, %4 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x10x10xf32>
    %84 = tosa.floor %83 : (tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %85 = tosa.mul %84, %12, %4 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x10x10xf32>
    %86 = tosa.equal %80, %85 : (tensor<2x4x10x10xf32>, tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xi1>
    %87 = tosa.equal %81, %11 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>) -> tensor<2x4x10x10xi1>
    %88 = tosa.greater %11, %81 : (tensor<1x1x1x1xf32>, tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xi1>
    %89 = tosa.logical_and %87, %86 : (tensor<2x4x10x10xi1>, tensor<2x4x10x10xi1>) -> tensor<2x4x10x10xi1>
    %90 = tosa.logical_or %88, %89 : (tensor<2x4x10x10xi1>, tensor<2x4x10x10xi1>) -> tensor<2x4x10x10xi1>
    %91 = tosa.select %90, %80, %82 : (tensor<2x4x10x10xi1>, tensor<2x4x10x10xf32>, tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %92 = tosa.add %91, %22 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>) -> tensor<2x4x10x10xf32>
    %93 = tosa.clamp %92 {max_val = 1.270000e+02 : f32, min_val = -1.280000e+02 : f32} : (tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xf32>
    %94 = tosa.cast %93 : (tensor<2x4x10x10xf32>) -> tensor<2x4x10x10xi8>
    %95 = tosa.cast %94 : (tensor<2x4x10x10xi8>) -> tensor<2x4x10x10xi32>
    %96 = tosa.sub %95, %23 : (tensor<2x4x10x10xi32>, tensor<1x1x1x1xi32>) -> tensor<2x4x10x10xi32>
    %97 = tosa.cast %96 : (tensor<2x4x10x10xi32>) -> tensor<2x4x10x10xf32>
    %98 = tosa.mul %97, %24, %4 : (tensor<2x4x10x10xf32>, tensor<1x1x1x1xf32>, tensor<1xi8>) -> tensor<2x4x10x10xf32>
    return %98 : tensor<2x4x10x10xf32>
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
