# The runtime needs neither LLVM nor MLIR.
find_package(Threads REQUIRED)

# The CUDA runtime shares this.
add_library(QopsCheckValues STATIC CheckValues.c)

add_library(QopsRuntime STATIC
  BlockCache.cpp
  CallContext.cpp
  CpuCount.cpp
  GroupWeights.cpp
  GuardedHeap.cpp
  MemRefCopy.c
  Profile.cpp
  Symbols.cpp
  ThreadPool.cpp
  )
target_link_libraries(QopsRuntime PUBLIC QopsCheckValues QopsPacking Threads::Threads)

# For running the output of --qops-to-llvm with `mlir-runner --shared-libs`.
add_library(QopsRuntimeShared SHARED
  $<TARGET_OBJECTS:QopsRuntime> $<TARGET_OBJECTS:QopsCheckValues>)
target_link_libraries(QopsRuntimeShared PRIVATE QopsPacking Threads::Threads)
set_target_properties(QopsRuntimeShared PROPERTIES
  OUTPUT_NAME QopsRuntime
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR})
