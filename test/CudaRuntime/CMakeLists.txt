find_package(Threads REQUIRED)

add_executable(qops-cuda-runtime-test
  CallTest.cpp
  ContextsTest.cpp
  FailuresTest.cpp
  GraphsTest.cpp
  Harness.cpp
  StreamsTest.cpp
  )
target_include_directories(qops-cuda-runtime-test PRIVATE
  ${PROJECT_SOURCE_DIR}/lib/Runtime/Cuda ${PROJECT_SOURCE_DIR}/test)
qops_group_sources(qops-cuda-runtime-test)
target_link_libraries(qops-cuda-runtime-test PRIVATE
  QopsCudaRuntime Threads::Threads)
set_target_properties(qops-cuda-runtime-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${LLVM_RUNTIME_OUTPUT_INTDIR})
