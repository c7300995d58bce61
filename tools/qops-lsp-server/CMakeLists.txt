add_qops_tool(qops-lsp-server MAIN qopsLspServerMain qops-lsp-server.cpp
  LINK_LIBS QopsCompiler)
