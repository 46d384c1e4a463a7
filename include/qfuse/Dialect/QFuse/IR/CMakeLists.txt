qfuse_tablegen(QFuseBase.td
  QFuseDialect.h.inc "-gen-dialect-decls -dialect=qfuse"
  QFuseDialect.cpp.inc "-gen-dialect-defs -dialect=qfuse")
qfuse_tablegen(QFuseAttributes.td
  QFuseEnums.h.inc -gen-enum-decls
  QFuseEnums.cpp.inc -gen-enum-defs
  QFuseAttributes.h.inc "-gen-attrdef-decls -attrdefs-dialect=qfuse"
  QFuseAttributes.cpp.inc "-gen-attrdef-defs -attrdefs-dialect=qfuse")
qfuse_tablegen(QFuseInterfaces.td
  QFuseInterfaces.h.inc -gen-op-interface-decls
  QFuseInterfaces.cpp.inc -gen-op-interface-defs)
foreach(group ShapeOps ElementwiseOps NetworkOps FusedOps)
  qfuse_tablegen(${group}.td
    ${group}.h.inc -gen-op-decls
    ${group}.cpp.inc -gen-op-defs)
endforeach()
qfuse_add_subdirectories()
