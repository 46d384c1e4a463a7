# This file holds the patterns of several fusions.
qfuse_tablegen(Blocked.td
  BlockedMatMul.inc "-gen-rewriters -DMATMUL"
  BlockedGather.inc "-gen-rewriters -DGATHER"
  BlockedEpilogue.inc "-gen-rewriters -DEPILOGUE"
  BlockedGate.inc "-gen-rewriters -DGATE")

qfuse_add_fusions()
