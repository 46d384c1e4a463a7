qfuse_tablegen(Binary.td
  QuantizedAdd.inc "-gen-rewriters -DADD"
  QuantizedMul.inc -gen-rewriters)
qfuse_tablegen(Epilogue.td
  ConvEpilogue.inc "-gen-rewriters -DCONV"
  MatMulEpilogue.inc -gen-rewriters)
qfuse_tablegen(KeepInt8.td
  Sinking.inc "-gen-rewriters -DSINKING"
  Hoisting.inc -gen-rewriters)
qfuse_tablegen(Product.td
  ConvProduct.inc "-gen-rewriters -DCONV"
  MatMulProduct.inc -gen-rewriters)

qfuse_add_fusions(PREFIX Quantized SHARED Parameters.cpp Parameters.td)
