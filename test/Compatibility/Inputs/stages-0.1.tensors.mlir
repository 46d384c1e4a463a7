#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<9x?xf32> {qfuse.name = "x"}) -> tensor<?x4xf32> {
    %cst = arith.constant dense<[[-1.250000e+00, -5.000000e-01, 2.500000e-01, 1.000000e+00], [5.000000e-01, 1.250000e+00, -7.500000e-01, 0.000000e+00], [-5.000000e-01, 2.500000e-01, 1.000000e+00, -1.000000e+00], [1.250000e+00, -7.500000e-01, 0.000000e+00, 7.500000e-01], [2.500000e-01, 1.000000e+00, -1.000000e+00, -2.500000e-01], [-7.500000e-01, 0.000000e+00, 7.500000e-01, -1.250000e+00], [1.000000e+00, -1.000000e+00, -2.500000e-01, 5.000000e-01], [0.000000e+00, 7.500000e-01, -1.250000e+00, -5.000000e-01], [-1.000000e+00, -2.500000e-01, 5.000000e-01, 1.250000e+00]]> : tensor<9x4xf32>
    %cst_0 = arith.constant dense<[5.000000e-01, -5.000000e-01, 1.000000e+00, 0.000000e+00]> : tensor<4xf32>
    %cst_1 = arith.constant dense<5.000000e-01> : tensor<f32>
    %c1 = arith.constant 1 : index
    %dim = tensor.dim %arg0, %c1 : tensor<9x?xf32>
    %0 = qfuse_rt.view %arg0 offset [0] sizes [%dim, 9] strides [1, %dim] : tensor<9x?xf32> to tensor<?x9xf32>
    %1 = tensor.empty(%dim) : tensor<?x4xf32>
    %2 = qfuse_rt.plan "activation=relu at=dense" : !qfuse_rt.plan<"matmul">
    %3 = qfuse_rt.invoke %2 : !qfuse_rt.plan<"matmul"> arity [1, 1, 1, 0] ins(%0, %cst, %cst_0 : tensor<?x9xf32>, tensor<9x4xf32>, tensor<4xf32>) outs(%1 : tensor<?x4xf32>) -> tensor<?x4xf32>
    %4 = tensor.empty(%dim) : tensor<?x4xf32>
    %5 = qfuse_rt.plan "axis=1 steps=scale at=softmax" : !qfuse_rt.plan<"softmax">
    %6 = qfuse_rt.invoke %5 : !qfuse_rt.plan<"softmax"> arity [1, 1] ins(%3, %cst_1 : tensor<?x4xf32>, tensor<f32>) outs(%4 : tensor<?x4xf32>) -> tensor<?x4xf32>
    %c0 = arith.constant 0 : index
    %dim_2 = tensor.dim %6, %c0 : tensor<?x4xf32>
    %7 = tensor.empty(%dim_2) : tensor<?x4xf32>
    %8 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<?x4xf32>) outs(%7 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %9 = math.sqrt %in : f32
      linalg.yield %9 : f32
    } -> tensor<?x4xf32>
    return %8 : tensor<?x4xf32>
  }
}

