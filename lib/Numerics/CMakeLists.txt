add_library(QopsNumerics STATIC
  Affine.cpp
  HalfFloats.cpp
  Rows.cpp
  )
