add_qops_library(QopsReference
  Interpreter.cpp
  Npy.cpp
  Strides.cpp
  Tensor.cpp

  LINK_LIBS
  QopsDialect
  QopsNumerics
  )
