add_subdirectory(Dialect/IR)
