#map = affine_map<(d0, d1) -> (d0, d1)>
module {
  memref.global "private" constant @constant_1 : memref<f32> = dense<5.000000e-01>
  memref.global "private" constant @constant_0 : memref<4xf32> = dense<[5.000000e-01, -5.000000e-01, 1.000000e+00, 0.000000e+00]>
  memref.global "private" constant @constant : memref<9x4xf32> = dense<[[-1.250000e+00, -5.000000e-01, 2.500000e-01, 1.000000e+00], [5.000000e-01, 1.250000e+00, -7.500000e-01, 0.000000e+00], [-5.000000e-01, 2.500000e-01, 1.000000e+00, -1.000000e+00], [1.250000e+00, -7.500000e-01, 0.000000e+00, 7.500000e-01], [2.500000e-01, 1.000000e+00, -1.000000e+00, -2.500000e-01], [-7.500000e-01, 0.000000e+00, 7.500000e-01, -1.250000e+00], [1.000000e+00, -1.000000e+00, -2.500000e-01, 5.000000e-01], [0.000000e+00, 7.500000e-01, -1.250000e+00, -5.000000e-01], [-1.000000e+00, -2.500000e-01, 5.000000e-01, 1.250000e+00]]>
  func.func @main(%arg0: memref<9x?xf32> {qfuse.name = "x"}) -> memref<?x4xf32> {
    %0 = memref.get_global @constant : memref<9x4xf32>
    %1 = memref.get_global @constant_0 : memref<4xf32>
    %2 = memref.get_global @constant_1 : memref<f32>
    %c1 = arith.constant 1 : index
    %dim = memref.dim %arg0, %c1 : memref<9x?xf32>
    %reinterpret_cast = memref.reinterpret_cast %arg0 to offset: [0], sizes: [%dim, 9], strides: [1, %dim] : memref<9x?xf32> to memref<?x9xf32, strided<[1, ?]>>
    %3 = qfuse_rt.plan "activation=relu at=dense" : !qfuse_rt.plan<"matmul">
    %alloc = memref.alloc(%dim) {alignment = 64 : i64} : memref<?x4xf32>
    qfuse_rt.invoke %3 : !qfuse_rt.plan<"matmul"> arity [1, 1, 1, 0] ins(%reinterpret_cast, %0, %1 : memref<?x9xf32, strided<[1, ?]>>, memref<9x4xf32>, memref<4xf32>) outs(%alloc : memref<?x4xf32>)
    %4 = qfuse_rt.plan "axis=1 steps=scale at=softmax" : !qfuse_rt.plan<"softmax">
    %alloc_0 = memref.alloc(%dim) {alignment = 64 : i64} : memref<?x4xf32>
    qfuse_rt.invoke %4 : !qfuse_rt.plan<"softmax"> arity [1, 1] ins(%alloc, %2 : memref<?x4xf32>, memref<f32>) outs(%alloc_0 : memref<?x4xf32>)
    %c0 = arith.constant 0 : index
    %dim_1 = memref.dim %alloc_0, %c0 : memref<?x4xf32>
    %alloc_2 = memref.alloc(%dim_1) {alignment = 64 : i64} : memref<?x4xf32>
    linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%alloc_0 : memref<?x4xf32>) outs(%alloc_2 : memref<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %5 = math.sqrt %in : f32
      linalg.yield %5 : f32
    }
    return %alloc_2 : memref<?x4xf32>
  }
}

