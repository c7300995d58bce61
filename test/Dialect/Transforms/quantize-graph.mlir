// RUN: split-file %s %t && cd %t
// RUN: qops-opt model.mlir --qops-quantize-graph=calibration=table.json -o static.mlir
// RUN: FileCheck %s --check-prefix=STATIC --implicit-check-not=qops. < static.mlir
// RUN: qops-opt static.mlir --qops-quantize-graph=calibration=table.json | diff static.mlir -
// RUN: qops-opt model.mlir --qops-quantize-graph \
// RUN:   | FileCheck %s --check-prefix=DYNAMIC --implicit-check-not=quantize
// RUN: qops-opt model.mlir --qops-quantize-graph="calibration=table.json exclude=conv,qops.add" -o some.mlir
// RUN: FileCheck %s --check-prefix=EXCLUDED < some.mlir
// RUN: qops-opt some.mlir --qops-quantize-graph="calibration=table.json exclude=conv,qops.add" \
// RUN:   --qops-fuse-qdq | diff some.mlir -
// RUN: qops-opt model.mlir --qops-probe-tensors --qops-probe-tensors | FileCheck %s --check-prefix=PROBE
// RUN: qops-opt others.mlir --qops-quantize-graph=embedding-bits=4 --verify-diagnostics \
// RUN:   | FileCheck %s --check-prefix=OTHERS
// RUN: qops-opt nested.mlir --qops-quantize-graph=calibration=table.json --verify-diagnostics \
// RUN:   | FileCheck %s --check-prefix=NESTED
// RUN: qops-opt scope.mlir --qops-quantize-graph --verify-diagnostics | FileCheck %s --check-prefix=SCOPE

// A byte order mark and CRLF are accepted.
// RUN: python3 -c "open('windows.json', 'w', encoding='utf-8-sig', newline='\r\n').write(open('table.json').read())"
// RUN: qops-opt model.mlir --qops-quantize-graph=calibration=windows.json | diff static.mlir -

// RUN: not qops-opt model.mlir --qops-quantize-graph=exclude=cnv 2> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=embedding-bits=3 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=absent.json 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=model.mlir 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=list.json 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=newer.json 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=reversed.json 2>> errors
// RUN: not qops-opt model.mlir --qops-quantize-graph=calibration=short.json 2>> errors
// RUN: FileCheck %s --check-prefix=ERRORS < errors

// ERRORS: cannot exclude 'cnv': no op has that name; the nearest is 'conv'
// ERRORS: embedding-bits is 3, expected 8, 4 or 2
// ERRORS: absent.json: {{.*}}o such file
// ERRORS: model.mlir: is not JSON
// ERRORS: list.json: has no "version"
// ERRORS: newer.json: has version 2, expected 1
// ERRORS: reversed.json: the range of 'image' is not [min, max]
// ERRORS: the calibration table has no range for 'conv', an input of this 'qops.add'

// STATIC: qops.quantize %arg0 {{.*}}u8:f32, 5.000000e-01:10>>
// STATIC: dense<{{\[+}}127{{\]+}}, {{\[+}}-127{{\]+}}>
// STATIC-NEXT: quant.scast {{.*}}i8:f32:0, {1.000000e+00,5.000000e-01}
// STATIC-NEXT: dense<[2, 8]> : tensor<2xi32>
// STATIC-NEXT: qops.conv2d %{{[0-9]+}}, %{{[0-9]+}} bias(%{{[a-z_0-9]+}}) : {{.*}}u8:f32, 2.000000e+00>>
// STATIC-NEXT: qops.max_pool2d
// STATIC-NEXT: qops.add {{.*}}u8:f32, 4.000000e+00>>
// STATIC-NEXT: qops.reshape
// STATIC: qops.fully_connected {{.*}} -> tensor<?x1xf32>

// DYNAMIC: qops.quantize %arg0 {{.*}}!qops.dynamic<u8>>
// DYNAMIC: qops.conv2d {{.*}} activation = relu {{.*}} -> tensor<?x2x2x2x!qops.dynamic<u8>>
// DYNAMIC: qops.add {{.*}}!qops.dynamic<u8>>) -> tensor<?x2x2x2xf32>
// DYNAMIC: qops.quantize {{.*}} -> tensor<?x8x!qops.dynamic<u8, axis = 0>>
// DYNAMIC: qops.fully_connected {{.*}}!qops.dynamic<u8, axis = 0>>{{.*}} -> tensor<?x1xf32>

// EXCLUDED: qops.conv2d %arg0, {{.*}} {qops.keep_float = ["conv"]}
// EXCLUDED-NOT: quantize
// EXCLUDED: qops.add {{.*}} {qops.keep_float = ["qops.add"]}
// EXCLUDED-NEXT: qops.quantize
// EXCLUDED-NEXT: qops.reshape

// PROBE: %[[RELU:.*]] = qops.relu
// PROBE: %[[NAMES:.*]] = arith.constant dense<{{.*}}> : tensor<51xi8>
// PROBE-NEXT: return %[[FC:[0-9]+]], %arg0, %[[RELU]], %{{[0-9]+}}, %{{[0-9]+}}, %{{[0-9]+}}, %[[FC]], %[[NAMES]] :

//--- model.mlir
func.func @main(%x: tensor<?x1x2x2xf32> loc("image")) -> tensor<?x1xf32> {
  %w = arith.constant dense<[[[[127.0]]], [[[-63.5]]]]> : tensor<2x1x1x1xf32>
  %b = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %0 = qops.conv2d %x, %w bias(%b)
      : (tensor<?x1x2x2xf32>, tensor<2x1x1x1xf32>, tensor<2xf32>) -> tensor<?x2x2x2xf32> loc("conv")
  %1 = qops.relu %0 : (tensor<?x2x2x2xf32>) -> tensor<?x2x2x2xf32>
  %2 = qops.max_pool2d %1 kernel = [2, 2] : (tensor<?x2x2x2xf32>) -> tensor<?x2x1x1xf32>
  %3 = qops.add %1, %2 : (tensor<?x2x2x2xf32>, tensor<?x2x1x1xf32>) -> tensor<?x2x2x2xf32>
  %4 = qops.reshape %3 : (tensor<?x2x2x2xf32>) -> tensor<?x8xf32> loc("fc")
  %v = arith.constant dense<1.0> : tensor<1x8xf32>
  %5 = qops.fully_connected %4, %v : (tensor<?x8xf32>, tensor<1x8xf32>) -> tensor<?x1xf32> loc("fc")
  return %5 : tensor<?x1xf32>
}

//--- table.json
{"version": 1, "method": "minmax",
 "ranges": {"image": [-5, 122.5], "conv": [0, 510], "add#1": [3, 1020]}}

//--- list.json
[]
//--- newer.json
{"version": 2, "ranges": {}}
//--- reversed.json
{"version": 1, "ranges": {"image": [1, -1]}}
//--- short.json
{"version": 1, "ranges": {"image": [-1, 1]}}

//--- others.mlir
// OTHERS-LABEL: @tables
// OTHERS: qops.wrap {{.*}} -> tensor<3x4x!qops.rowwise<4, fused>>
// OTHERS-NEXT: qops.embedding_bag {{.*}}!qops.rowwise
// OTHERS-NEXT: qops.gather {{.*}}!qops.rowwise
// OTHERS-NEXT: qops.dequantize
func.func @tables(%i: tensor<1xi32>, %given: tensor<3x4xf32>) -> (tensor<1x4xf32>, tensor<1x4xf32>) {
  %t = arith.constant dense<1.0> : tensor<3x4xf32>
  %0 = qops.embedding_bag %t, %i lengths(%i) : (tensor<3x4xf32>, tensor<1xi32>, tensor<1xi32>) -> tensor<1x4xf32>
  %1 = qops.gather %t, %i : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<1x4xf32>
  // expected-remark @below {{stays float: its table is not constant}}
  %2 = qops.gather %given, %i : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<1x4xf32>
  %odd = arith.constant dense<1.0> : tensor<3x3xf32>
  // expected-remark @below {{stays float: its rows do not fill whole bytes}}
  %3 = qops.gather %odd, %i : (tensor<3x3xf32>, tensor<1xi32>) -> tensor<1x3xf32>
  %huge = arith.constant dense<1.0e9> : tensor<3x4xf32>
  // expected-remark @below {{stays float: a row or its parameters are not finite}}
  %4 = qops.gather %huge, %i : (tensor<3x4xf32>, tensor<1xi32>) -> tensor<1x4xf32>
  return %0, %1 : tensor<1x4xf32>, tensor<1x4xf32>
}

// OTHERS-LABEL: @layers
// OTHERS: qops.choose_params %arg1 storage = i8 symmetric axis = 0
// OTHERS: qops.fully_connected {{.*}} -> tensor<1x4xf32>
// OTHERS-NEXT: math.tanh
func.func @layers(%x: tensor<1x4xf32>, %w: tensor<4x4xf32>, %long: tensor<1x40000xf32>) -> tensor<1x4xf32> {
  %0 = qops.fully_connected %x, %w : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
  // expected-remark @below {{stays float: it has no quantized form}}
  %1 = math.tanh %0 : tensor<1x4xf32>
  %mask = arith.constant dense<0xFF800000> : tensor<4xf32>
  // expected-remark @below {{stays float: a constant operand is not finite}}
  %2 = qops.add %1, %mask : (tensor<1x4xf32>, tensor<4xf32>) -> tensor<1x4xf32>
  // expected-remark @below {{stays float: it rounds its operands to 16 bits}}
  %3 = qops.fully_connected %2, %w round_operands = f16 : (tensor<1x4xf32>, tensor<4x4xf32>) -> tensor<1x4xf32>
  // expected-remark @below {{stays float: its sums could overflow i32}}
  %4 = qops.fully_connected %long, %long : (tensor<1x40000xf32>, tensor<1x40000xf32>) -> tensor<1x1xf32>
  return %3 : tensor<1x4xf32>
}

//--- nested.mlir
// NESTED: qops.quantize {{.*}}!qops.dynamic<u8, axis = 0>>
// NESTED: qops.quantize {{.*}}!quant.uniform<u8
func.func private @callee(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-remark @below {{has an input that calibration could not see}}
  %0 = qops.fully_connected %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
func.func @main(%x: tensor<4x4xf32> loc("image")) -> tensor<4x4xf32> {
  %0 = qops.fully_connected %x, %x : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  %1 = call @callee(%0) : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

//--- scope.mlir
!image = tensor<1x1x2x2xf32>
!filter = tensor<1x1x1x1xf32>

// SCOPE-LABEL: @after_convs
// SCOPE: qops.conv2d {{.*}} bias(
// SCOPE-NEXT: qops.add {{.*}}dynamic<u8>>) -> tensor<1x1x2x2x!qops.dynamic<u8>>
// SCOPE-NEXT: qops.avg_pool2d {{.*}}dynamic<u8>>) -> tensor<1x1x1x1xf32>
func.func @after_convs(%x: !image) -> !filter {
  %w = arith.constant dense<1.0> : !filter
  %b = arith.constant dense<2.0> : tensor<1x1x1xf32>
  %0 = qops.conv2d %x, %w : (!image, !filter) -> !image
  %1 = qops.add %0, %b : (!image, tensor<1x1x1xf32>) -> !image
  %2 = qops.add %1, %x : (!image, !image) -> !image
  %3 = qops.avg_pool2d %2 global : (!image) -> !filter
  return %3 : !filter
}

// SCOPE-LABEL: @after_activations
// SCOPE: qops.concat {{.*}}dynamic<u8>>) -> tensor<2x1x2x2xf32>
func.func @after_activations(%x: !image) -> tensor<2x1x2x2xf32> {
  %w = arith.constant dense<1.0> : !filter
  %0 = qops.conv2d %x, %w : (!image, !filter) -> !image
  // expected-remark @below {{stays float: it has no quantized form (and 1 more)}}
  %1 = math.erf %0 : !image
  %2 = qops.concat %1, %x axis = 0 : (!image, !image) -> tensor<2x1x2x2xf32>
  return %2 : tensor<2x1x2x2xf32>
}

// The add reads what the conv's input was before it was rounded.
// SCOPE-LABEL: @before_a_float_op
// SCOPE: %[[STREAM:.*]] = qops.transpose %arg0
// SCOPE-NEXT: qops.quantize %[[STREAM]]
// SCOPE: qops.add %{{[0-9]+}}, %[[STREAM]]
func.func @before_a_float_op(%x: !image) -> !image {
  %w = arith.constant dense<1.0> : !filter
  %0 = qops.transpose %x permutation = [0, 1, 3, 2] : (!image) -> !image
  %1 = qops.conv2d %0, %w : (!image, !filter) -> !image
  // expected-remark @below {{stays float: a float op reads its result}}
  %2 = qops.add %1, %0 : (!image, !image) -> !image
  %3 = math.erf %2 : !image
  return %3 : !image
}

// SCOPE-LABEL: @away_from_convs
// SCOPE-NEXT: qops.choose_params %arg1 storage = i8 symmetric axis = 3
// SCOPE: %[[SUM:.*]] = qops.add %arg0, %arg0
// SCOPE-NEXT: qops.matmul %[[SUM]], %arg0
// SCOPE-NEXT: qops.quantize
func.func @away_from_convs(%x: !image, %w: !image {qops.constant}) -> !image {
  // expected-remark @below {{stays float: an operand neither comes from a conv nor goes to one}}
  %0 = qops.add %x, %x : (!image, !image) -> !image
  // expected-remark @below {{stays float: it multiplies two activations}}
  %1 = qops.matmul %0, %x : (!image, !image) -> !image
  %2 = qops.matmul %1, %w : (!image, !image) -> !image
  return %2 : !image
}
