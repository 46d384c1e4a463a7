qfuse_tablegen(RelativeOps.td
  RelativeOps.h.inc -gen-op-decls
  RelativeOps.cpp.inc -gen-op-defs)
