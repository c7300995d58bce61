# What qops-run and qops-compile share.
add_qops_library(QopsTools
  CommandLine.cpp
  Import.cpp

  LINK_LIBS
  QopsSource
  )
set_source_files_properties(CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS QOPS_VERSION="${PROJECT_VERSION}")
