# Each of these files holds the patterns of several fusions.
qfuse_tablegen(Epilogue.td
  ConvEpilogue.inc "-gen-rewriters -DCONV_EPILOGUE"
  MatMulEpilogue.inc "-gen-rewriters -DMATMUL_EPILOGUE"
  FoldNorm.inc "-gen-rewriters -DFOLD_NORM")
qfuse_tablegen(QuantizedBinary.td
  QuantizedAdd.inc "-gen-rewriters -DADD"
  QuantizedMul.inc -gen-rewriters)
qfuse_tablegen(QuantizedEpilogue.td
  QuantizedConvEpilogue.inc "-gen-rewriters -DCONV"
  QuantizedMatMulEpilogue.inc -gen-rewriters)

qfuse_add_fusions()
