qfuse_tablegen(Passes.td Passes.h.inc "-gen-pass-decls -name Entry")

qfuse_add_library(QFuseABI
  BuildEntries.cpp
  Entry.cpp
  InsertChecks.cpp
  LastPosition.cpp
  PropagateStatus.cpp
  UnpackBuffers.cpp
  Weights.cpp
  LINK QFuseRTDialect)
