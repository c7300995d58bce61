add_qops_tool(qops-filecheck MAIN qopsFileCheckMain qops-filecheck.cpp
  LINK_LIBS MLIR LLVM)
