add_qops_library(QopsKernelDialect
  AttentionOps.cpp
  Attributes.cpp
  BlockOps.cpp
  Bufferization.cpp
  Dialect.cpp
  Syntax.cpp
  Verifiers.cpp

  LINK_LIBS
  QopsDialect
  )
