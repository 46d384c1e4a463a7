qfuse_add_library(QFuseToRT
  Concatenations.cpp
  FloatKernels.cpp
  KernelTable.cpp
  Legalize.cpp
  Pass.cpp
  QFuseToRT.cpp
  QuantizedKernels.cpp
  Views.cpp
  LINK QFuseRTDialect)
