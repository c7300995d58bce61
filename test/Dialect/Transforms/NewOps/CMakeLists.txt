set(LLVM_TARGET_DEFINITIONS NewOps.td)
mlir_tablegen(NewOps.h.inc -gen-op-decls)
mlir_tablegen(NewOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(QopsNewOpsIncGen)

add_executable(qops-new-ops-test NewOps.cpp)
add_dependencies(qops-new-ops-test QopsNewOpsIncGen)
llvm_update_compile_flags(qops-new-ops-test)
target_include_directories(qops-new-ops-test SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(qops-new-ops-test PRIVATE QopsConversion QopsTransforms)
target_precompile_headers(qops-new-ops-test REUSE_FROM QopsPrecompiled)
qops_optimize_less(qops-new-ops-test)
set_target_properties(qops-new-ops-test PROPERTIES
  POSITION_INDEPENDENT_CODE OFF
  RUNTIME_OUTPUT_DIRECTORY ${LLVM_RUNTIME_OUTPUT_INTDIR})
