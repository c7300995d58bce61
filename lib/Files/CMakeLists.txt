add_qops_library(QopsFiles
  AtomicFile.cpp
  Nesting.cpp
  OutputNames.cpp
  Text.cpp
  )
