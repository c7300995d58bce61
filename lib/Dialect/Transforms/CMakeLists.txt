add_qops_library(QopsTransforms
  PassReport.cpp

  LINK_LIBS
  QopsDialect
  )
