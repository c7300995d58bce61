# All that qops-compile links into a CUDA library, as one archive.
add_library(QopsCudaLibrary STATIC
  Frame.cpp
  Library.cpp
  Placement.cpp
  $<TARGET_OBJECTS:QopsCheckValues>
  $<TARGET_OBJECTS:QopsCudaRuntime>
  )
target_compile_options(QopsCudaLibrary PRIVATE -fno-exceptions -fno-rtti)
# Without optimization, GCC 15 adds assertions that need the C++ library.
target_compile_definitions(QopsCudaLibrary PRIVATE _GLIBCXX_NO_ASSERTIONS)
target_compile_definitions(QopsCudaRuntime PRIVATE _GLIBCXX_NO_ASSERTIONS)
