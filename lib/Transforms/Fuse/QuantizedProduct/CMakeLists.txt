qfuse_tablegen(QuantizedProduct.td
  ConvProduct.inc "-gen-rewriters -DCONV"
  MatMulProduct.inc -gen-rewriters)

qfuse_add_fusions()
