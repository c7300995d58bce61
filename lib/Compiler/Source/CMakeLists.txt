# A module that owns its context, and the signatures of its functions.
add_qops_library(QopsSource HOT
  Blobs.cpp
  PipelineText.cpp
  Signature.cpp
  SourceModule.cpp

  LINK_LIBS
  QopsFiles
  QopsPipelines
  )
