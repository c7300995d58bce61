# Ahead of time: assembly, and the objects and headers of libraries.
add_qops_library(QopsAot
  Assembly.cpp
  CHeader.cpp
  CInterface.cpp
  CpuFeatures.cpp
  CpuLibrary.cpp
  CudaLibrary.cpp
  LibraryBuilder.cpp

  LINK_LIBS
  QopsNative
  )
