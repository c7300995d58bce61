# What a CPU library adds to the CPU runtime. qops-compile carries it as source,
# so it is built here only to be checked.
add_library(QopsCpuLibrary OBJECT
  Library.c
  LibraryCall.c
  LibraryPool.c
  Math.c
  Targets.c
  )
target_compile_options(QopsCpuLibrary PRIVATE -fno-builtin)
