qfuse_tablegen(BlockedOps.td
  BlockedOps.h.inc -gen-op-decls
  BlockedOps.cpp.inc -gen-op-defs)
