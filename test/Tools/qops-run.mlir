// Printing, files in and out, and the kinds of value that cross a boundary.
//
// DEFINE: %{target} =
// DEFINE: %{check} = rm -rf %t && mkdir %t && cd %t \
// DEFINE:   && qops-run --target %{target} %s --entry print > printed \
// DEFINE:   && qops-run --target %{target} %s --entry make --output "a é.npy" --output s.npy --output /dev/null \
// DEFINE:   && qops-run --target %{target} %s --input "a é.npy" --input s.npy >> printed \
// DEFINE:   && qops-run --target %{target} %s --entry memcpy --input s.npy >> printed \
// DEFINE:   && qops-run --target %{target} %s --entry nothing >> printed \
// DEFINE:   && ls >> printed && FileCheck %s --strict-whitespace < printed
// REDEFINE: %{target} = reference
// RUN: %{check}
// REDEFINE: %{target} = host
// RUN: %{check}
//
// RUN: qops-run %s --random-inputs --benchmark --threads 2 | FileCheck %s --check-prefix=TIME
// TIME: time: median {{[0-9.]+}} us, fastest {{[0-9.]+}} us, {{[0-9]+}} calls

!u = !quant.uniform<u8:f32, 0.5:128>

// CHECK:      output 0: uint8[2, 1, 2]
// CHECK-NEXT: {{^}}{{\[\[\[}}0, 1]],
// CHECK-NEXT: {{^}} {{\[\[}}128, 255]]]
// CHECK-NEXT: output 1: float32[5]
// CHECK-NEXT: [0.1, -0, 1e+20, inf, nan]
// CHECK-NEXT: output 2: int64[0, 3]
// CHECK-NEXT: []
// CHECK-NEXT: output 3: bool[]
// CHECK-NEXT: 1
func.func @print() -> (tensor<2x1x2x!u>, tensor<5xf32>, tensor<0x3xi64>, i1) {
  %bytes = arith.constant dense<[[[0, 1]], [[-128, -1]]]> : tensor<2x1x2xi8>
  %q = quant.scast %bytes : tensor<2x1x2xi8> to tensor<2x1x2x!u>
  %floats = arith.constant dense<[0.1, -0.0, 1.0e20, 0x7F800000, 0xFFC00000]> : tensor<5xf32>
  %empty = tensor.empty() : tensor<0x3xi64>
  %true = arith.constant true
  return %q, %floats, %empty, %true : tensor<2x1x2x!u>, tensor<5xf32>, tensor<0x3xi64>, i1
}

func.func @make() -> (tensor<3x!u>, f32, index) {
  %bytes = arith.constant dense<[-128, -126, 0]> : tensor<3xi8>
  %scalar = arith.constant 1.5 : f32
  %index = arith.constant 7 : index
  %q = quant.scast %bytes : tensor<3xi8> to tensor<3x!u>
  return %q, %scalar, %index : tensor<3x!u>, f32, index
}

// An output is a valid input, and an argument may be returned.
// CHECK-NEXT: output 0: float32[3]
// CHECK-NEXT: [0, 1, -64]
// CHECK-NEXT: output 1: float32[]
// CHECK-NEXT: 3
// CHECK-NEXT: output 2: uint8[3]
// CHECK-NEXT: [128, 130, 0]
func.func @main(%q: tensor<?x!u>, %s: f32) -> (tensor<?xf32>, f32, tensor<?x!u>) {
  %x = qops.dequantize %q : (tensor<?x!u>) -> tensor<?xf32>
  %twice = arith.addf %s, %s : f32
  return %x, %twice, %q : tensor<?xf32>, f32, tensor<?x!u>
}

// A private entry with a name of the C library's, calling the math library.
// CHECK-NEXT: output 0: float32[]
// CHECK-NEXT: 4.48168
func.func private @memcpy(%s: f32) -> f32 {
  %e = math.exp %s : f32
  return %e : f32
}

func.func @nothing() {
  return
}

// Only what the entry reaches is compiled.
func.func private @undefined(memref<*xf32>)
func.func @unreached(%m: memref<*xf32>) {
  call @undefined(%m) : (memref<*xf32>) -> ()
  return
}

// No draft of an output is left behind.
// CHECK-NEXT: {{^a .*\.npy$}}
// CHECK-NEXT: {{^printed$}}
// CHECK-NEXT: {{^s.npy$}}
// CHECK-NOT: {{.}}
