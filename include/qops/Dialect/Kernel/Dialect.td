//===- Dialect.td - The kernel dialect ---------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_KERNEL_DIALECT_TD
#define QOPS_DIALECT_KERNEL_DIALECT_TD

include "mlir/IR/DialectBase.td"

def QKernel_Dialect : Dialect {
  let name = "qkernel";
  let cppNamespace = "::mlir::qkernel";
  let summary = "Contractions, between linalg and loops";
  let description = [{
    `qkernel` holds a conv, FC or matmul between linalg and loops, as one op that says both what
    it computes and how. [The pipeline](#one-conv-through-the-stages) follows a conv through it, and
    says [how to edit one](#choosing-a-schedule). It may change in any version, so store qops IR
    and not this.

    The *loops* of an op are `d0`, `d1` and so on: first the parallel ones, which are the
    dimensions of the result, and then the reductions. An operand is written
    `%value[indices] : type`, and a scalar has no indices. The last parallel loop runs through
    the *columns*. The parallel loops that do not move the weights run through the *rows*.
  }];
  let useDefaultAttributePrinterParser = 1;
  let hasCanonicalizer = 1;
  let dependentDialects = ["arith::ArithDialect", "memref::MemRefDialect",
                           "tensor::TensorDialect"];
  let extraClassDeclaration = [{
  private:
    void addAttributeKinds();
  }];
}

#endif // QOPS_DIALECT_KERNEL_DIALECT_TD
