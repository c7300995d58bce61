add_qops_library(QopsBuilders
  PackedCodes.cpp
  ScalarBuilder.cpp
  TensorBuilder.cpp

  LINK_LIBS
  QopsDialect
  )
