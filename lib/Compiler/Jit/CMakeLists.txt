# Functions that run in this process: compiled, cached, saved or interpreted.
add_qops_library(QopsJit HOT
  BuildId.cpp
  CacheBuffer.cpp
  CacheFolder.cpp
  CachedCall.cpp
  Compile.cpp
  CpuCompiled.cpp
  CudaCompiled.cpp
  Executable.cpp
  Image.cpp
  Interpreted.cpp
  LinkedCode.cpp
  SavedFunction.cpp
  Tuning/LoneLayer.cpp
  Tuning/Race.cpp
  Tuning/Tuner.cpp

  LINK_LIBS
  QopsCudaRuntime
  QopsCudaSim
  QopsNative
  ${CMAKE_DL_LIBS}
  )
