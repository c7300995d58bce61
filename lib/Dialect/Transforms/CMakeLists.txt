add_qops_library(QopsTransforms
  Layout/Assignment.cpp
  Layout/Conversions.cpp
  Layout/ConvertLayout.cpp
  Layout/MinCut.cpp
  Layout/Rearrange.cpp
  PassReport.cpp
  Rewriting.cpp

  LINK_LIBS
  QopsDialect
  )
