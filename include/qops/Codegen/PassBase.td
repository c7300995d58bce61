//===- PassBase.td - What the code generation passes share -*- tablegen -*-===//

#ifndef QOPS_CODEGEN_PASSBASE_TD
#define QOPS_CODEGEN_PASSBASE_TD

include "mlir/Pass/PassBase.td"

class Qops_CodegenPass<string flag, string anchor = "func::FuncOp",
                       list<string> moreDialects = []>
    : Pass<flag, anchor> {
  let dependentDialects = [
    "affine::AffineDialect", "amx::AMXDialect", "arith::ArithDialect",
    "bufferization::BufferizationDialect", "linalg::LinalgDialect",
    "LLVM::LLVMDialect", "math::MathDialect", "memref::MemRefDialect",
    "qkernel::QKernelDialect", "scf::SCFDialect", "tensor::TensorDialect",
    "vector::VectorDialect"
  ] # moreDialects;
}

defvar Qops_ReleaseWeightsOption = Option<"releaseWeights", "release-weights",
    "bool", "false",
    "Free the bytes of weights once they are packed. No other module of the "
    "context may use them">;

#endif // QOPS_CODEGEN_PASSBASE_TD
