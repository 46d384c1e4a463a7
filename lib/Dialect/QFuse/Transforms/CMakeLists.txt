qfuse_add_library(QFuseTransforms
  Decompose.cpp
  Fuse.cpp
  PrintExtents.cpp
  Report.cpp
  LINK QFuseAnalysis QFuseDialect)
