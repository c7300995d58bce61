// A host carries on from --qops-to-vector: it lowers its own op, here a custom one, and runs the
// result. The op's input and output must outlive the arena's reuse of their bytes.
//
// RUN: qops-opt %s --qops-to-vector=target=x86-64 -o %t.mlir
// RUN: grep tosa.custom %t.mlir
// RUN: sed 's/tosa.custom \(%[0-9a-z_]*\) {.*}/tosa.reciprocal \1/' %t.mlir \
// RUN:   | mlir-opt --pass-pipeline='builtin.module(func.func(tosa-to-linalg))' \
// RUN:   | mlir-opt --tosa-to-arith --one-shot-bufferize --convert-linalg-to-loops \
// RUN:     --scf-forall-to-for --convert-vector-to-scf --expand-strided-metadata --lower-affine \
// RUN:     --convert-vector-to-llvm --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts \
// RUN:   | mlir-runner --entry-point-result=i32 --shared-libs=%mlir_runner_utils \
// RUN:   | FileCheck %s --match-full-lines
// CHECK:      ( 0, 0, 2, 0.5 )
// CHECK-NEXT: ( -3, -1.5, 0.5, 2 )

// Our own tools say which op they cannot finish.
// RUN: not qops-run %s 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: foreign-ops.mlir:{{.*}} 'tosa.{{.*}}' op cannot be compiled for a CPU

!f = tensor<4xf32>
!q = tensor<4x!quant.uniform<i8:f32, 0.5>>

memref.global "private" @input : memref<4xf32> = dense<[-3.1, -1.4, 0.6, 2.0]>

func.func private @print(%x: !f) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %row = vector.transfer_read %x[%c0], %zero : !f, vector<4xf32>
  vector.print %row : vector<4xf32>
  return
}

func.func @main() {
  %buffer = memref.get_global @input : memref<4xf32>
  %x = bufferization.to_tensor %buffer restrict : memref<4xf32> to !f
  %q = qops.quantize %x : (!f) -> !q
  %rounded = qops.dequantize %q : (!q) -> !f
  %inverse = tosa.custom %rounded {domain_name = "", operator_name = "reciprocal",
                                   implementation_attrs = ""} : (!f) -> !f
  %y = qops.relu %inverse : (!f) -> !f
  call @print(%y) : (!f) -> ()
  call @print(%rounded) : (!f) -> ()
  return
}
