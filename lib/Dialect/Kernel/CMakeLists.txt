add_qops_library(QopsKernelDialect
  Attributes.cpp
  Bufferization.cpp
  Dialect.cpp
  Syntax.cpp
  Verifiers.cpp
  )
