# What the CPU and CUDA runtimes share.
add_library(QopsRuntimeCommon STATIC
  CheckValues.c
  Parameters.c
  )
