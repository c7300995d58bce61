# What the JIT adds to the CPU runtime: cached memory, and shared thread pools.
add_library(QopsCpuJitRuntime STATIC
  BlockCache.cpp
  CallContext.cpp
  CpuCount.cpp
  GuardedHeap.cpp
  Profile.cpp
  SharedPools.cpp
  )
target_link_libraries(QopsCpuJitRuntime PUBLIC QopsCpuRuntime)
