add_qops_library(QopsFiles
  Drafts.cpp
  Nesting.cpp
  OutputNames.cpp
  Text.cpp
  )
