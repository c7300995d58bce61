# A library includes only those above it.
add_subdirectory(Numerics)
add_subdirectory(Dialect/IR)
add_subdirectory(Reference)
add_subdirectory(Dialect/Transforms)
add_subdirectory(Target)
add_subdirectory(Runtime)
add_subdirectory(Compiler)
add_subdirectory(CAPI)
