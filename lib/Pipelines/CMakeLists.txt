add_subdirectory(Raise)

qfuse_add_library(QFusePipelines
  Dialects.cpp
  Pipelines.cpp
  Registration.cpp
  LINK QFuseABI QFuseBuffers QFuseLoops QFuseRTToFunc QFuseToLLVM QFuseToRT
    QFuseTransforms QFuseUpstreamConversions)

qfuse_add_library(QFuseInitAll InitAll.cpp
  LINK QFusePipelines QFusePrecision QFuseScheduling)
