# The pass pipelines, and their registration.
add_qops_library(QopsPipelines
  CheckSizes.cpp
  Pipelines.cpp
  Registration.cpp

  LINK_LIBS
  QopsCodegen
  QopsConversion
  QopsCpuCodegen
  QopsDialect
  QopsGpuCodegen
  QopsReference
  QopsTarget
  QopsTransforms
  )
