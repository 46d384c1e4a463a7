# These files hold the patterns of several fusions.
qfuse_tablegen(Epilogue.td
  ConvEpilogue.inc "-gen-rewriters -DCONV_EPILOGUE"
  MatMulEpilogue.inc "-gen-rewriters -DMATMUL_EPILOGUE"
  FoldNorm.inc "-gen-rewriters -DFOLD_NORM")
qfuse_tablegen(Transposes.td
  QuantizeTranspose.inc "-gen-rewriters -DQUANTIZE"
  TransposeDequantize.inc -gen-rewriters)

qfuse_add_fusions(SHARED Fusions.cpp Guards.cpp)
