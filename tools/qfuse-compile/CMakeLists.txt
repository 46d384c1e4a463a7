qfuse_add_tool(qfuse-compile qfuse-compile.cpp LINK QFuseDriver)
