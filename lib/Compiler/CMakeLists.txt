add_qops_library(QopsCompiler
  Registration.cpp

  LINK_LIBS
  QopsDialect
  QopsTarget
  QopsTransforms
  )
