# The JIT links this, and qops-compile compiles it again for each library. So it
# is C, and needs only the C library.
find_package(Threads REQUIRED)
add_library(QopsCpuRuntime STATIC
  Call.c
  GroupWeights.c
  MemRefCopy.c
  Memory.c
  ThreadPool.c
  )
target_link_libraries(QopsCpuRuntime PUBLIC
  QopsPacking QopsRuntimeCommon Threads::Threads)

add_subdirectory(Jit)
add_subdirectory(Library)

# libQopsRuntime.so, for running the output of --qops-to-llvm with
# `mlir-runner --shared-libs`.
add_library(QopsRuntimeShared SHARED
  $<TARGET_OBJECTS:QopsCpuJitRuntime>
  $<TARGET_OBJECTS:QopsCpuRuntime>
  $<TARGET_OBJECTS:QopsRuntimeCommon>)
target_link_libraries(QopsRuntimeShared PRIVATE QopsPacking Threads::Threads)
set_target_properties(QopsRuntimeShared PROPERTIES
  OUTPUT_NAME QopsRuntime
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR})
