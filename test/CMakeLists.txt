add_subdirectory(CAPI)
add_subdirectory(Conversion)
add_subdirectory(CudaRuntime)
add_subdirectory(Dialect/Transforms/NewOps)
add_subdirectory(Runtime)

set(tested qops-allocations-test qops-capi-cuda-test qops-capi-test
           qops-compile qops-cuda-runtime-test qops-opt qops-run
           qops-runtime-test QopsCudaSimShared QopsPlugin QopsRuntimeShared)
list(APPEND tested qops-capi-dialect-test qops-patterns-test QopsInstallable)
list(APPEND tested qops-capi-caches-test qops-filecheck qops-new-ops-test)
if(QOPS_ENABLE_PYTHON)
  list(APPEND tested QopsPython)
endif()

llvm_canonicalize_cmake_booleans(QOPS_ENABLE_PYTHON)
configure_lit_site_cfg(
  ${CMAKE_CURRENT_SOURCE_DIR}/lit.site.cfg.py.in
  ${CMAKE_CURRENT_BINARY_DIR}/lit.site.cfg.py
  MAIN_CONFIG ${CMAKE_CURRENT_SOURCE_DIR}/lit.cfg.py)

find_program(LLVM_EXTERNAL_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
add_lit_testsuite(check-qops "Running the qops lit tests"
  ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ${tested})
