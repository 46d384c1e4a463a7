qfuse_add_tool(qfuse-opt qfuse-opt.cpp LINK QFuseInitAll)
