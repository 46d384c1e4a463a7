qfuse_add_library(QFuseLoops
  ExpandMath.cpp
  Formulas.cpp
  FuseLoops.cpp
  LongSums.cpp
  LoopBody.cpp
  LoopNest.cpp
  MergeLoops.cpp
  OutlineLoops.cpp
  Row.cpp
  LINK QFuseRTDialect)
