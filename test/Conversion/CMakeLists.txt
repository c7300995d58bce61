add_executable(qops-patterns-test HostConversion.cpp)
llvm_update_compile_flags(qops-patterns-test)
target_link_libraries(qops-patterns-test PRIVATE QopsCompiler)
target_precompile_headers(qops-patterns-test REUSE_FROM QopsPrecompiled)
qops_optimize_less(qops-patterns-test)
set_target_properties(qops-patterns-test PROPERTIES
  POSITION_INDEPENDENT_CODE OFF
  RUNTIME_OUTPUT_DIRECTORY ${LLVM_RUNTIME_OUTPUT_INTDIR})
