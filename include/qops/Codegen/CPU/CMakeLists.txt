set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name CpuCodegen)
add_public_tablegen_target(QopsCpuCodegenIncGen)
add_dependencies(QopsHeaders QopsCpuCodegenIncGen)
