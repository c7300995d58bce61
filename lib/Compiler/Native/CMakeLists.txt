# Runs a pipeline and then LLVM, down to object files and PTX.
add_qops_library(QopsNative
  AllocationSizes.cpp
  BFloatRounding.cpp
  Compilable.cpp
  CudaModule.cpp
  Entries.cpp
  LLVMBackend.cpp
  Lowering.cpp
  NativeModule.cpp
  Objects.cpp
  Progress.cpp
  Threads.cpp

  LINK_LIBS
  QopsCpuJitRuntime
  QopsSource
  )
