qfuse_tablegen(TransformOps.td
  TransformOps.h.inc -gen-op-decls
  TransformOps.cpp.inc -gen-op-defs)

qfuse_add_library(QFuseScheduling Tiling.cpp TransformOps.cpp LINK QFuseTransforms)
