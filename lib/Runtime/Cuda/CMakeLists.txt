# The JIT and CUDA libraries both link this. It needs neither the C++ library nor
# the CUDA toolkit.
add_library(QopsCudaRuntime STATIC
  Buffer.cpp
  Call.cpp
  Context.cpp
  Driver.cpp
  MemoryPool.cpp
  Module.cpp
  Outcome.cpp
  Stopwatch.cpp
  StreamScope.cpp
  Symbols.cpp
  )
target_compile_options(QopsCudaRuntime PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(QopsCudaRuntime PUBLIC QopsRuntimeCommon ${CMAKE_DL_LIBS})
# Without optimization, GCC 15 adds assertions that need the C++ library.
target_compile_definitions(QopsCudaRuntime PRIVATE _GLIBCXX_NO_ASSERTIONS)

add_subdirectory(Library)
