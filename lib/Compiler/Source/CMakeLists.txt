# A module that owns its context, and the signatures of its functions.
add_qops_library(QopsSource
  Blobs.cpp
  PipelineText.cpp
  Signature.cpp
  SourceModule.cpp

  LINK_LIBS
  QopsFiles
  QopsPipelines
  )
