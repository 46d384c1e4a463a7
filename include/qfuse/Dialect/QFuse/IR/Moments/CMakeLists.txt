qfuse_tablegen(MomentOps.td
  MomentOps.h.inc -gen-op-decls
  MomentOps.cpp.inc -gen-op-defs)
