// RUN: qops-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{qops.constant belongs on a function's argument}}
func.func private @constant_function(f32) attributes {qops.constant}

// -----

// expected-error @+1 {{qops.name belongs on a function's argument or result}}
func.func private @named_function() -> f32 attributes {qops.name = "y"}

// -----

func.func @scheduled_op(%x: f32) -> f32 {
  // expected-error @+1 {{qops.cpu_schedule belongs on a function}}
  %y = arith.negf %x {qops.cpu_schedule = ""} : f32
  return %y : f32
}

// -----

// expected-error @+1 {{qops.schedule belongs on a function}}
module attributes {qops.schedule = ""} {}

// -----

// expected-error @+1 {{argument 1 has qops.const, expected qops.constant, qops.cache, or qops.name with a string}}
func.func private @misspelt(f32, f32 {qops.const})

// -----

// expected-error @+1 {{result 0 has qops.name, expected qops.name with a string}}
func.func private @numbered() -> (f32 {qops.name = 1})

// -----

// expected-error @+1 {{argument 0 has qops.constant = false, expected no value}}
func.func private @not_constant(f32 {qops.constant = false})

// -----

// expected-error @+1 {{qops has no attribute 'qops.cpu_schedul'; did you mean 'qops.cpu_schedule'?}}
func.func private @misspelt_schedule() attributes {qops.cpu_schedul = ""}

// -----

// expected-error @+1 {{qops has no attribute 'qops.target'}}
module attributes {qops.target = "avx2"} {}

// -----

// expected-error @+1 {{qops.messages belongs on a module that qops has lowered}}
func.func private @messages() attributes {qops.messages = []}

// -----

// expected-error @+1 {{qops.keep_float belongs on an op that has a result}}
func.func private @float_function() attributes {qops.keep_float}

// -----

func.func @f(%x: tensor<1x1x1x1xf32>) {
  // expected-error @+1 {{qops.keep_float is false, expected no value, or a list of names}}
  %y = qops.relu %x {qops.keep_float = false} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x1x1xf32>) {
  // expected-error @+1 {{has no attribute 'activaton'; did you mean 'activation'?}}
  %y = qops.conv2d %x, %x {activaton = "relu"} : (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x1x1xf32>) {
  // expected-error @+1 {{has no attribute 'stride'; did you mean 'strides'?}}
  %y = "qops.conv2d"(%x, %x) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>}> {stride = array<i64: 2, 2>} : (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x1x1x1xf32>) {
  // expected-error @+1 {{it has no attribute 'stride'}}
  %y = "qops.conv2d"(%x, %x) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 0>, stride = array<i64: 2, 2>}> : (tensor<1x1x1x1xf32>, tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}

// -----

// Another dialect's attribute is that dialect's business.
func.func @f(%x: tensor<1x1x1x1xf32> {qops.constant = true}) {
  %y = qops.relu %x {host.name = "relu1"} : (tensor<1x1x1x1xf32>) -> tensor<1x1x1x1xf32>
  return
}
