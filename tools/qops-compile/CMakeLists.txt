add_qops_tool(qops-compile qops-compile.cpp LINK_LIBS QopsExecution)
