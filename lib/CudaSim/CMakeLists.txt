# The simulator needs neither LLVM nor MLIR, nor any part of CUDA.
find_package(Threads REQUIRED)

add_library(QopsCudaSim STATIC
  BitOps.cpp
  Block.cpp
  CompareOps.cpp
  ContextCalls.cpp
  ControlFlow.cpp
  ControlOps.cpp
  ConvertOps.cpp
  Counters.cpp
  DeviceMemory.cpp
  Driver.cpp
  FloatOps.cpp
  Floats.cpp
  GraphCalls.cpp
  IntegerOps.cpp
  KernelCalls.cpp
  Launch.cpp
  Lexer.cpp
  MatrixOps.cpp
  MemoryBarriers.cpp
  MemoryCalls.cpp
  MemoryOps.cpp
  Parser.cpp
  Request.cpp
  Settings.cpp
  SharedMemory.cpp
  Statement.cpp
  StreamCalls.cpp
  Symbols.cpp
  TensorCopies.cpp
  TensorMapCalls.cpp
  Warp.cpp
  WarpgroupOps.cpp
  )
qops_group_sources(QopsCudaSim)
target_link_libraries(QopsCudaSim PUBLIC QopsNumerics Threads::Threads)
# Unoptimized, it is too slow to use, even while debugging something else.
target_compile_options(QopsCudaSim PRIVATE -O3)

# The same as a driver library, for LD_LIBRARY_PATH.
add_library(QopsCudaSimShared SHARED Exports.cpp)
target_link_libraries(QopsCudaSimShared PRIVATE QopsCudaSim)
target_link_options(QopsCudaSimShared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
set_target_properties(QopsCudaSimShared PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${LLVM_LIBRARY_OUTPUT_INTDIR}/cuda-sim)
