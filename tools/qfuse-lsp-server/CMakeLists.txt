# libMLIR leaves the server out. Its targets would bring a second, static MLIR.
qfuse_add_tool(qfuse-lsp-server qfuse-lsp-server.cpp
  LINK QFuseInitAll $<TARGET_FILE:MLIRLspServerLib>
    $<TARGET_FILE:MLIRLspServerSupportLib>)
