qfuse_tablegen(QuantizedInterfaces.td
  QuantizedInterfaces.h.inc -gen-op-interface-decls
  QuantizedInterfaces.cpp.inc -gen-op-interface-defs)
qfuse_tablegen(QuantizedOps.td
  QuantizedOps.h.inc -gen-op-decls
  QuantizedOps.cpp.inc -gen-op-defs)
