qfuse_add_library(QFuseToRT
  BlockedKernels.cpp
  Concatenations.cpp
  FloatKernels.cpp
  KernelTable.cpp
  LayerKernels.cpp
  Legalize.cpp
  Pass.cpp
  QFuseToRT.cpp
  QuantizedKernels.cpp
  Views.cpp
  LINK QFuseRTDialect)
