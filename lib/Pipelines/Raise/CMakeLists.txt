qfuse_add_library(QFuseUpstreamConversions
  Driver.cpp
  Globals.cpp
  Passes.cpp
  RaisePipeline.cpp
  Variance.cpp
  LINK QFuseNormalize QFuseRaiseLinalg QFuseRaiseQuant QFuseRaiseTosa
    QFuseToLinalg)
