func.func @main(%q: tensor<?x2xf32> {qfuse.dims = ["rows", ""], qfuse.name = "q"}) -> tensor<?x2xf32> {
  %k = arith.constant dense_resource<keys> : tensor<2x2xf32>
  %scale = arith.constant dense<0.5> : tensor<f32>
  %0 = qfuse.attention %q, %k, %k [scale %scale] : (tensor<?x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}
{-#
  dialect_resources: { builtin: { keys: "0x040000000000803F00000000000000000000803F" } }
#-}
