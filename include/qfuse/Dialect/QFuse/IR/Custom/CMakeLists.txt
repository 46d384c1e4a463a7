qfuse_tablegen(CustomOps.td
  CustomOps.h.inc -gen-op-decls
  CustomOps.cpp.inc -gen-op-defs)
