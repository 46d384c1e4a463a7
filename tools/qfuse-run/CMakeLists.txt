qfuse_add_tool(qfuse-run qfuse-run.cpp LINK QFuseDriver)
