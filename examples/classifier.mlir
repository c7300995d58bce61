// A small image classifier in 8 bits: floats in, ten float scores out. Its
// weights are arguments, so that `qops-run --random-inputs` can make them up.

!image = !quant.uniform<u8:f32, 0.008:128>
!w = !quant.uniform<i8:f32, 0.001>
!hidden = !quant.uniform<u8:f32, 0.005>

func.func @main(%image: tensor<1x112x112x3xf32>,
                %w1: tensor<64x3x3x3x!w>, %b1: tensor<64xi32>,
                %w2: tensor<128x3x3x64x!w>, %b2: tensor<128xi32>,
                %w3: tensor<10x128x!w>) -> tensor<1x10xf32> {
  %x = qops.quantize %image : (tensor<1x112x112x3xf32>) -> tensor<1x112x112x3x!image>
  %conv1 = qops.conv2d %x, %w1 bias(%b1) strides = [2, 2] padding = [1, 1, 1, 1] layout = nhwc activation = relu
      : (tensor<1x112x112x3x!image>, tensor<64x3x3x3x!w>, tensor<64xi32>) -> tensor<1x56x56x64x!hidden>
  %pool = qops.max_pool2d %conv1 kernel = [2, 2] strides = [2, 2] layout = nhwc
      : (tensor<1x56x56x64x!hidden>) -> tensor<1x28x28x64x!hidden>
  %conv2 = qops.conv2d %pool, %w2 bias(%b2) padding = [1, 1, 1, 1] layout = nhwc activation = relu
      : (tensor<1x28x28x64x!hidden>, tensor<128x3x3x64x!w>, tensor<128xi32>) -> tensor<1x28x28x128x!hidden>
  %mean = qops.avg_pool2d %conv2 global layout = nhwc
      : (tensor<1x28x28x128x!hidden>) -> tensor<1x1x1x128x!hidden>
  %features = qops.reshape %mean : (tensor<1x1x1x128x!hidden>) -> tensor<1x128x!hidden>
  %scores = qops.fully_connected %features, %w3
      : (tensor<1x128x!hidden>, tensor<10x128x!w>) -> tensor<1x10xf32>
  return %scores : tensor<1x10xf32>
}
