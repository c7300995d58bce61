# It needs neither LLVM nor the C++ library, nor anything of CUDA's to build.
add_library(QopsCudaRuntime STATIC
  Buffer.cpp
  Call.cpp
  Context.cpp
  Driver.cpp
  MemoryPool.cpp
  Module.cpp
  StreamScope.cpp
  Symbols.cpp
  )
target_compile_options(QopsCudaRuntime PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(QopsCudaRuntime PUBLIC QopsCheckValues ${CMAKE_DL_LIBS})
