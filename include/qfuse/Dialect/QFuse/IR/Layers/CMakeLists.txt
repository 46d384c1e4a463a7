qfuse_tablegen(LayerEnums.td
  LayerEnums.h.inc -gen-enum-decls
  LayerEnums.cpp.inc -gen-enum-defs)
qfuse_tablegen(LayerOps.td
  LayerOps.h.inc -gen-op-decls
  LayerOps.cpp.inc -gen-op-defs)
