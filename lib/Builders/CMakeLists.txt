add_qops_library(QopsBuilders
  ScalarBuilder.cpp
  TensorBuilder.cpp

  LINK_LIBS
  QopsDialect
  )
