qfuse_add_tool(qfuse-translate qfuse-translate.cpp LINK QFuseImportONNX)
