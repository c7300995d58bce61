# What qops-run and qops-compile share.
add_qops_library(QopsTools
  CommandLine.cpp
  Import.cpp

  LINK_LIBS
  QopsSource
  )
