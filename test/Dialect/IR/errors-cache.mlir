// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<?xi1>) {
  // expected-error @+1 {{past has element type 'i1', expected a float or a signless integer of at least 8 bits}}
  %y = qops.append %x, %x axis = 0 : (tensor<?xi1>, tensor<?xi1>) -> tensor<?xi1>
  return
}

// -----

func.func @f(%x: tensor<?xi8>) {
  // expected-error @+1 {{axis is 1, expected an axis of past, which has rank 1}}
  %y = qops.append %x, %x axis = 1 : (tensor<?xi8>, tensor<?xi8>) -> tensor<?xi8>
  return
}

// -----

func.func @f(%x: tensor<3x?xf16>, %rows: tensor<2x1xf16>) {
  // expected-error @+1 {{rows has dimensions [2, 1], expected [3, ?]}}
  %y = qops.append %x, %rows axis = 1 : (tensor<3x?xf16>, tensor<2x1xf16>) -> tensor<3x?xf16>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{result has dimensions [5], expected [4]}}
  %y = qops.append %x, %x axis = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<?xf32>, %n: index) {
  // expected-error @+1 {{has one of at and length, expected both or neither}}
  %y = qops.append %x, %x length(%n) axis = 0 : (tensor<?xf32>, tensor<?xf32>, index) -> tensor<?xf32>
  return
}

// -----

func.func @f(%x: tensor<?xi32>, %n: index) {
  // expected-error @+1 {{axis is 0, expected a later one with at}}
  %y = qops.append %x, %x at(%x) length(%n) axis = 0
      : (tensor<?xi32>, tensor<?xi32>, tensor<?xi32>, index) -> tensor<?xi32>
  return
}

// -----

func.func @f(%x: tensor<2x?xf32>, %at: tensor<3xi32>, %n: index) {
  // expected-error @+1 {{at has dimensions [3], expected [2]}}
  %y = qops.append %x, %x at(%at) length(%n) axis = 1
      : (tensor<2x?xf32>, tensor<2x?xf32>, tensor<3xi32>, index) -> tensor<2x?xf32>
  return
}

// -----

func.func @f(%x: tensor<?xf32>, %buffer: memref<?xf16>) {
  // expected-error @+1 {{buffer is a 'memref<?xf16>', expected a 'memref<?xf32>'}}
  %y = qops.append_in_place %x, %x axis = 0 into %buffer
      : (tensor<?xf32>, tensor<?xf32>, memref<?xf16>) -> tensor<?xf32>
  return
}
