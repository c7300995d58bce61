add_executable(qops-allocations-test allocations.c)
add_executable(qops-capi-caches-test caches.c)
add_executable(qops-capi-cuda-test cuda.c)
add_executable(qops-capi-dialect-test dialect.c)
add_executable(qops-capi-test run.c)

foreach(test qops-allocations-test qops-capi-caches-test qops-capi-cuda-test
             qops-capi-dialect-test qops-capi-test)
  target_link_libraries(${test} PRIVATE QopsC)
  target_compile_options(${test} PRIVATE -pedantic-errors)
  set_target_properties(${test} PROPERTIES
    C_STANDARD 99
    C_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY ${LLVM_RUNTIME_OUTPUT_INTDIR})
endforeach()
