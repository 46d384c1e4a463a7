// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --linalg-generalize-named-ops --linalg-fuse-elementwise-ops --qfuse-raise --qfuse-fuse | FileCheck %s

#id = affine_map<(n, c, h, w) -> (n, c, h, w)>
#channel = affine_map<(n, c, h, w) -> (c)>
#vector = affine_map<(c) -> (c)>
!image = tensor<?x3x4x5xf32>
!vector = tensor<3xf32>

// CHECK-LABEL: @norm_in_one_body
// CHECK: qfuse.bn_relu %arg0
func.func @norm_in_one_body(%x: !image, %scale: !vector, %bias: !vector, %mean: !vector, %root: !vector) -> !image {
  %epsilon = arith.constant 1.0e-5 : f64
  %zero = arith.constant 0.0 : f32
  %variance = arith.mulf %root, %root : !vector
  %0 = linalg.generic {indexing_maps = [#id, #channel, #channel, #channel, #channel, #id],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x, %scale, %bias, %mean, %variance : !image, !vector, !vector, !vector, !vector) outs(%x : !image) {
  ^bb0(%a: f32, %g: f32, %b: f32, %m: f32, %v: f32, %o: f32):
    %1 = arith.truncf %epsilon : f64 to f32
    %2 = arith.addf %v, %1 : f32
    %3 = math.rsqrt %2 : f32
    %4 = arith.subf %a, %m : f32
    %5 = arith.mulf %4, %3 : f32
    %6 = arith.mulf %5, %g : f32
    %7 = arith.addf %6, %b : f32
    %8 = arith.cmpf ugt, %7, %zero : f32
    %9 = arith.select %8, %7, %zero : f32
    linalg.yield %9 : f32
  } -> !image
  return %0 : !image
}

// CHECK-LABEL: @norm_with_an_assertion
// CHECK: cf.assert
// CHECK: qfuse.bn_relu %arg0
func.func @norm_with_an_assertion(%x: !image) -> !image {
  %variance = arith.constant dense<[0.5, 1.0, 2.0]> : !vector
  %mean = arith.constant dense<[0.1, -0.2, 0.3]> : !vector
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %inverse = linalg.generic {indexing_maps = [#vector, #vector], iterator_types = ["parallel"]}
      ins(%variance : !vector) outs(%variance : !vector) {
  ^bb0(%v: f32, %o: f32):
    %0 = math.sqrt %v : f32
    %1 = arith.cmpf one, %0, %zero : f32
    cf.assert %1, "tensor with zero element"
    %2 = arith.divf %one, %0 : f32
    linalg.yield %2 : f32
  } -> !vector
  %0 = linalg.generic {indexing_maps = [#id, #channel, #channel, #id],
                       iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%x, %mean, %inverse : !image, !vector, !vector) outs(%x : !image) {
  ^bb0(%a: f32, %m: f32, %i: f32, %o: f32):
    %1 = arith.subf %a, %m : f32
    %2 = arith.mulf %1, %i : f32
    %3 = arith.maximumf %2, %zero : f32
    linalg.yield %3 : f32
  } -> !image
  return %0 : !image
}

#scores = affine_map<(b, q, k) -> (b, q, k)>
#rows = affine_map<(b, q, k) -> (b, q)>
!heads = tensor<?x?x8xf32>
!scores = tensor<?x?x?xf32>

// The scale and a causal mask are in one body, and the softmax is as upstream decomposes it.
// CHECK-LABEL: @dynamic_attention
// CHECK: qfuse.attention %arg0, %arg1, %arg2
func.func @dynamic_attention(%q: !heads, %k: !heads, %v: !heads) -> !heads {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %nan = arith.constant 0xFFC00000 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %scale = arith.constant 0.35 : f32
  %batch = tensor.dim %q, %c0 : !heads
  %queries = tensor.dim %q, %c1 : !heads
  %keys = tensor.dim %k, %c1 : !heads
  %e0 = tensor.empty(%batch, %queries, %keys) : !scores
  %e1 = tensor.empty(%batch, %queries) : tensor<?x?xf32>
  %e2 = tensor.empty(%batch, %queries) : !heads

  %z0 = linalg.fill ins(%zero : f32) outs(%e0 : !scores) -> !scores
  %0 = linalg.batch_matmul indexing_maps = [affine_map<(b, m, n, k) -> (b, m, k)>,
      affine_map<(b, m, n, k) -> (b, n, k)>, affine_map<(b, m, n, k) -> (b, m, n)>]
      ins(%q, %k : !heads, !heads) outs(%z0 : !scores) -> !scores
  %1 = linalg.generic {indexing_maps = [#scores, #scores], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%0 : !scores) outs(%e0 : !scores) {
  ^bb0(%s: f32, %o: f32):
    %row = linalg.index 1 : index
    %column = linalg.index 2 : index
    %seen = arith.cmpi sle, %column, %row : index
    %scaled = arith.mulf %scale, %s : f32
    %masked = arith.select %seen, %scaled, %lowest : f32
    linalg.yield %masked : f32
  } -> !scores
  %start = linalg.fill ins(%nan : f32) outs(%e1 : tensor<?x?xf32>) -> tensor<?x?xf32>
  %2 = linalg.reduce { arith.maxnumf } ins(%1 : !scores) outs(%start : tensor<?x?xf32>) dimensions = [2]
  %3 = linalg.generic {indexing_maps = [#scores, #rows, #scores], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%1, %2 : !scores, tensor<?x?xf32>) outs(%e0 : !scores) {
  ^bb0(%s: f32, %most: f32, %o: f32):
    %shifted = arith.subf %s, %most : f32
    %power = math.exp %shifted : f32
    linalg.yield %power : f32
  } -> !scores
  %z1 = linalg.fill ins(%zero : f32) outs(%e1 : tensor<?x?xf32>) -> tensor<?x?xf32>
  %4 = linalg.reduce { arith.addf } ins(%3 : !scores) outs(%z1 : tensor<?x?xf32>) dimensions = [2]
  %5 = linalg.generic {indexing_maps = [#scores, #rows, #scores], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%3, %4 : !scores, tensor<?x?xf32>) outs(%e0 : !scores) {
  ^bb0(%power: f32, %sum: f32, %o: f32):
    %weight = arith.divf %power, %sum : f32
    linalg.yield %weight : f32
  } -> !scores
  %z2 = linalg.fill ins(%zero : f32) outs(%e2 : !heads) -> !heads
  %6 = linalg.batch_matmul ins(%5, %v : !scores, !heads) outs(%z2 : !heads) -> !heads
  return %6 : !heads
}
