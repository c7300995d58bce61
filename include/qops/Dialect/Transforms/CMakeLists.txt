set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name Graph)

add_public_tablegen_target(QopsTransformsIncGen)
add_dependencies(QopsHeaders QopsTransformsIncGen)
