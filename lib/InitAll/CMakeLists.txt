qfuse_add_library(QFuseInitAll InitAll.cpp
  LINK QFuseDialect QFusePipelines QFuseQuantization QFuseTransforms
    QFuseUpstreamConversions)
