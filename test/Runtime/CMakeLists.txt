add_executable(qops-runtime-test
  GuardsTest.cpp Main.cpp MemoryTest.cpp PackingTest.cpp ThreadsTest.cpp)
qops_group_sources(qops-runtime-test)
target_link_libraries(qops-runtime-test PRIVATE QopsCpuJitRuntime)
set_target_properties(qops-runtime-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${LLVM_RUNTIME_OUTPUT_INTDIR})
