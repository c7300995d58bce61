add_qops_tool(qops-run MAIN qopsRunMain
  Benchmark.cpp
  NamedArrays.cpp
  Outputs.cpp
  Profile.cpp
  RandomInputs.cpp
  Verify.cpp
  qops-run.cpp

  LINK_LIBS
  QopsJit
  QopsTools
  )
