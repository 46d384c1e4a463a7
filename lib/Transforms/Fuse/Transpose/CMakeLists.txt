qfuse_tablegen(Transposes.td
  QuantizeTranspose.inc "-gen-rewriters -DQUANTIZE"
  TransposeDequantize.inc -gen-rewriters)

qfuse_add_fusions()
