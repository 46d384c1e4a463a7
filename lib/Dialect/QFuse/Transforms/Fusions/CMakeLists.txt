qfuse_tablegen(Activation.td Activation.inc -gen-rewriters)
qfuse_tablegen(BNRelu.td BNRelu.inc -gen-rewriters)
qfuse_tablegen(Gelu.td Gelu.inc -gen-rewriters)
qfuse_tablegen(LayerNorm.td LayerNorm.inc -gen-rewriters)
qfuse_tablegen(Epilogue.td
  ConvEpilogue.inc "-gen-rewriters -DCONV_EPILOGUE"
  MatMulEpilogue.inc "-gen-rewriters -DMATMUL_EPILOGUE"
  FoldNorm.inc "-gen-rewriters -DFOLD_NORM")
qfuse_tablegen(Transposes.td
  QuantizeTranspose.inc "-gen-rewriters -DQUANTIZE"
  TransposeDequantize.inc -gen-rewriters)
qfuse_pdll(Attention.pdll)
qfuse_pdll(Projections.pdll)
qfuse_pdll(Scores.pdll)

target_sources(QFuseTransforms PRIVATE
  Activations.cpp
  Attention.cpp
  Epilogues.cpp
  Fusions.cpp
  Guards.cpp
  Norms.cpp
  Projections.cpp
  Transposes.cpp)
