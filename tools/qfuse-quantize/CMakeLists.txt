qfuse_add_tool(qfuse-quantize qfuse-quantize.cpp LINK QFuseDriver QFuseCalibration)
