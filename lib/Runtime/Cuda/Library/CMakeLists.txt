# What a CUDA library adds to the CUDA runtime, in one archive with that runtime
# for qops-compile to carry.
add_library(QopsCudaLibrary STATIC
  Frame.cpp
  Library.cpp
  Placement.cpp
  $<TARGET_OBJECTS:QopsRuntimeCommon>
  $<TARGET_OBJECTS:QopsCudaRuntime>
  )
target_compile_options(QopsCudaLibrary PRIVATE -fno-exceptions -fno-rtti)
target_compile_definitions(QopsCudaLibrary PRIVATE _GLIBCXX_NO_ASSERTIONS)
