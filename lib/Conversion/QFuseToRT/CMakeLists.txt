qfuse_add_library(QFuseToRT
  Appends.cpp
  BlockedKernels.cpp
  Concatenations.cpp
  DecoderKernels.cpp
  Extrema.cpp
  FloatKernels.cpp
  KernelTable.cpp
  LayerKernels.cpp
  Legalize.cpp
  Pass.cpp
  QFuseToRT.cpp
  QuantizedKernels.cpp
  RelativeKernels.cpp
  Views.cpp
  LINK QFuseRTDialect)
