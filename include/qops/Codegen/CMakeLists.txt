set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Codegen)
add_public_tablegen_target(QopsCodegenIncGen)
add_dependencies(QopsHeaders QopsCodegenIncGen)

add_subdirectory(CPU)
add_subdirectory(GPU)
