# What generated code calls. None of it needs LLVM or MLIR.
add_subdirectory(Common)
add_subdirectory(Cpu)
add_subdirectory(Cuda)
