// RUN: qops-opt %s --split-input-file --qops-to-nvvm --verify-diagnostics=only-expected -o /dev/null

func.func @remainder(%x: tensor<8xf64>) -> tensor<8xf64> {
  // expected-error @below {{'arith.remf' op on 'f64' cannot be compiled for a GPU}}
  %y = arith.remf %x, %x : tensor<8xf64>
  return %y : tensor<8xf64>
}

// -----

func.func private @outside(tensor<8xf32>)
func.func @external(%x: tensor<8xf32>) {
  // expected-error @below {{an external function cannot take or return a tensor on the device}}
  call @outside(%x) : (tensor<8xf32>) -> ()
  return
}

// -----

!m = tensor<32x32x!quant.uniform<i8:f32, 1.0>>
func.func @schedule(%x: !m) -> !m attributes {qops.schedule = "fast"} {
  // expected-error @below {{qops.schedule is "fast", expected one of, from the best: mma_}}
  %y = qops.fully_connected %x, %x : (!m, !m) -> !m
  return %y : !m
}

// -----

!m = tensor<32x32x!quant.uniform<i8:f32, 1.0>>
func.func @schedule_of_another_type(%x: !m) -> !m attributes {qops.schedule = 64} {
  // expected-error @below {{qops.schedule is 64 : i64, expected one of, from the best: mma_}}
  %y = qops.fully_connected %x, %x : (!m, !m) -> !m
  return %y : !m
}

// -----

func.func @serial(%x: tensor<100xf32>) -> tensor<f32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  // expected-warning @below {{runs on a single GPU thread}}
  %y = linalg.reduce ins(%x : tensor<100xf32>) outs(%one : tensor<f32>) dimensions = [0]
    (%next: f32, %so_far: f32) {
      %0 = arith.subf %next, %so_far : f32
      linalg.yield %0 : f32
    }
  return %y : tensor<f32>
}

// -----

func.func @wide(%x: tensor<100xi128>, %start: tensor<i128>) -> tensor<i128> {
  // expected-warning @below {{runs on a single GPU thread}}
  %y = linalg.reduce { arith.addi } ins(%x : tensor<100xi128>) outs(%start : tensor<i128>) dimensions = [0]
  return %y : tensor<i128>
}

// -----

func.func @cpu_kernel(%y: memref<4xf32>, %v: f32) {
  // expected-error @+1 {{is a kernel for a CPU, but is being compiled for a GPU}}
  scf.forall (%task) in (4) {
    memref.store %v, %y[%task] : memref<4xf32>
  } {qops.cycles_per_task = 10, qops.kernel = "map"}
  return
}

// -----

// expected-error @+1 {{run --qops-split-prepare before --qops-bufferize}}
func.func @bufferized_early(%w: memref<4xf32> {qops.constant}) -> memref<4xf32> {
  return %w : memref<4xf32>
}
