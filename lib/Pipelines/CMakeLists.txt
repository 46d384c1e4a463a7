qfuse_add_library(QFusePipelines
  BuildEntries.cpp
  Dialects.cpp
  Entry.cpp
  Pipelines.cpp
  Registration.cpp
  Weights.cpp
  LINK QFuseLowering QFuseTransforms QFuseUpstreamConversions)
