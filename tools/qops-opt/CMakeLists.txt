add_qops_tool(qops-opt MAIN qopsOptMain qops-opt.cpp
  LINK_LIBS QopsCompiler QopsFiles QopsTools)
