// What qkernel.attention asks beyond qops.attention, one mistake in each.
// RUN: qops-opt %s --split-input-file --verify-diagnostics

!x = memref<1x2x3x8xf32>
func.func @no_output(%x: !x) {
  // expected-error @below {{expected either a result or a buffer to write into}}
  qkernel.attention %x, %x, %x scale = 1.0 : (!x, !x, !x) -> ()
  return
}

// -----

!x = memref<1x2x3x8xf32>
func.func @result_of_buffers(%x: !x) {
  // expected-error @below {{expected tensors to go with its result}}
  %y = qkernel.attention %x, %x, %x scale = 1.0 : (!x, !x, !x) -> tensor<1x2x3x8xf32>
  return
}

// -----

!x = memref<1x2x3x8xf32>
!k = memref<1x2x3x8xf32, strided<[96, 48, 16, 2]>>
func.func @last_stride(%x: !x, %k: !k, %y: !x) {
  // expected-error @below {{expected buffers whose last stride is 1}}
  qkernel.attention %x, %k, %x scale = 1.0 into %y : (!x, !k, !x, !x) -> ()
  return
}

// -----

!x = tensor<1x2x3x8xf32>
func.func @mask(%x: !x, %mask: tensor<1x1x3x1xf32>) {
  // expected-error @below {{expected an f32 for each key}}
  %y = qkernel.attention %x, %x, %x scale = 1.0 mask(%mask) : (!x, !x, !x, tensor<1x1x3x1xf32>) -> !x
  return
}
