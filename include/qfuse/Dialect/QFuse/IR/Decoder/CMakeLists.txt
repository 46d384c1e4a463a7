qfuse_tablegen(DecoderOps.td
  DecoderOps.h.inc -gen-op-decls
  DecoderOps.cpp.inc -gen-op-defs)
