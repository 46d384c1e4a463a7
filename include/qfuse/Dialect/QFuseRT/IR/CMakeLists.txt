qfuse_tablegen(QFuseRTOps.td
  QFuseRTDialect.h.inc "-gen-dialect-decls -dialect=qfuse_rt"
  QFuseRTDialect.cpp.inc "-gen-dialect-defs -dialect=qfuse_rt"
  QFuseRTTypes.h.inc "-gen-typedef-decls -typedefs-dialect=qfuse_rt"
  QFuseRTTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=qfuse_rt"
  QFuseRTOps.h.inc -gen-op-decls
  QFuseRTOps.cpp.inc -gen-op-defs)
