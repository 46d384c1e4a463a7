qfuse_tablegen(LookupOps.td
  LookupOps.h.inc -gen-op-decls
  LookupOps.cpp.inc -gen-op-defs)
