add_library(QopsNumerics STATIC
  Affine.cpp
  Blocks.cpp
  FloatMatrix.cpp
  HalfFloats.cpp
  Math/CommonMath.cpp
  Math/DoubleMath.cpp
  Math/Formula.cpp
  Math/SingleMath.cpp
  Math/Terms.cpp
  Math/WideMath.cpp
  Rows.cpp
  )
