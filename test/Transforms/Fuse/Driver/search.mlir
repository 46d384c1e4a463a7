// Each module has one miss, or none, and no pattern comes near it.
// RUN: qfuse-opt %s --split-input-file --allow-unregistered-dialect --qfuse-fuse=summary -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=missed
// RUN: qfuse-opt %s --split-input-file --allow-unregistered-dialect --qfuse-fuse='summary disable=all' -o /dev/null 2>&1 \
// RUN:   | not grep missed

// CHECK: missed attention at second: two products with an exponential between them, from first did not fuse: powers (qfuse.exp) is not part of a softmax
!x = tensor<?x?xf32>
func.func @no_maximum(%q: !x, %k: !x, %v: !x) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x loc("first")
  %1 = qfuse.exp %0 : (!x) -> !x loc("powers")
  %2 = qfuse.reduce sum %1 axes [1] : (!x) -> tensor<?x1xf32>
  %3 = qfuse.div %1, %2 : (!x, tensor<?x1xf32>) -> !x
  %4 = qfuse.matmul %3, %v : (!x, !x) -> !x loc("second")
  return %4 : !x
}

// -----

// CHECK: missed attention at {{.*}}: mine (host.shift) is not a primitive
!x = tensor<4x4xf32>
func.func @foreign_op(%q: !x, %k: !x, %v: !x) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x
  %1 = "host.shift"(%0) : (!x) -> !x loc("mine")
  %2 = qfuse.clamp %1 : (!x) -> !x
  %3 = qfuse.softmax %2 axis 1 : (!x) -> !x
  %4 = qfuse.matmul %3, %v : (!x, !x) -> !x
  return %4 : !x
}

// -----

// CHECK: missed attention at {{.*}}: scores (linalg.matmul) was not raised
!x = tensor<4x4xf32>
func.func @linalg_attention(%q: !x, %k: !x, %v: !x, %zeros: !x) -> !x {
  %0 = linalg.matmul ins(%q, %k : !x, !x) outs(%zeros : !x) -> !x loc("scores")
  %1 = linalg.exp ins(%0 : !x) outs(%zeros : !x) -> !x
  %2 = linalg.contract indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
      affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
      ins(%1, %v : !x, !x) outs(%zeros : !x) -> !x
  return %2 : !x
}

// -----

// An ELU, a softplus and a sigmoid are not attention.
!x = tensor<4x4xf32>
func.func @activations(%x: !x, %w: !x) -> !x {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %two = arith.constant dense<2.0> : tensor<f32>
  %0 = qfuse.matmul %x, %w : (!x, !x) -> !x
  %1 = qfuse.exp %0 : (!x) -> !x
  %2 = qfuse.compare gt %0, %zero : (!x, tensor<f32>) -> tensor<4x4xi1>
  %3 = qfuse.select %2, %0, %1 : (tensor<4x4xi1>, !x, !x) -> !x
  %4 = qfuse.matmul %3, %w : (!x, !x) -> !x
  %5 = qfuse.exp %4 : (!x) -> !x
  %6 = math.log1p %5 : !x
  %7 = qfuse.matmul %6, %w : (!x, !x) -> !x
  %8 = qfuse.exp %7 : (!x) -> !x
  %9 = qfuse.add %8, %two : (!x, tensor<f32>) -> !x
  %10 = qfuse.div %two, %9 : (tensor<f32>, !x) -> !x
  %11 = qfuse.matmul %10, %w : (!x, !x) -> !x
  return %11 : !x
}

// -----

// A pattern's reason stands alone.
// CHECK: missed attention at {{.*}}: the scores pass through relu
!x = tensor<4x4xf32>
func.func @explained(%q: !x, %k: !x, %v: !x) -> !x {
  %0 = qfuse.matmul %q, %k : (!x, !x) -> !x
  %1 = qfuse.sqrt %0 : (!x) -> !x loc("relu")
  %2 = qfuse.softmax %1 axis 1 : (!x) -> !x
  %3 = qfuse.matmul %2, %v : (!x, !x) -> !x
  return %3 : !x
}

// -----

// CHECK: missed layer_norm at end: a norm's arithmetic, from the squares at squares did not fuse: root (qfuse.sqrt) is not the addition of a constant epsilon
!x = tensor<?x4xf32>
!r = tensor<?x1xf32>
func.func @epsilon_outside(%x: !x) -> (!x, !r) {
  %epsilon = arith.constant dense<0.1> : tensor<f32>
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x loc("squares")
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !r
  %2 = qfuse.sqrt %1 : (!r) -> !r loc("root")
  %3 = qfuse.add %2, %epsilon : (!r, tensor<f32>) -> !r
  %4 = qfuse.div %x, %3 : (!x, !r) -> !x loc("end")
  return %4, %2 : !x, !r
}

// -----

// A length that nothing is divided by is no norm.
!x = tensor<?x4xf32>
!r = tensor<?x1xf32>
func.func @length(%x: !x) -> !x {
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce sum %0 axes [1] : (!x) -> !r
  %2 = qfuse.sqrt %1 : (!r) -> !r
  %3 = qfuse.mul %x, %2 : (!x, !r) -> !x
  return %3 : !x
}

// -----

// CHECK: missed layer_norm at {{.*}}: squares (linalg.generic) was not raised
!x = tensor<2x4xf32>
!r = tensor<2xf32>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @linalg_norm(%x: !x, %zeros: !r) -> !x {
  %0 = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !x) outs(%zeros : !r) {
  ^bb0(%a: f32, %sum: f32):
    %1 = arith.mulf %a, %a : f32
    %2 = arith.addf %sum, %1 : f32
    linalg.yield %2 : f32
  } -> !r loc("squares")
  %3 = linalg.generic {indexing_maps = [#row, #all], iterator_types = ["parallel", "parallel"]}
      ins(%0 : !r) outs(%x : !x) {
  ^bb0(%sum: f32, %a: f32):
    %4 = math.rsqrt %sum : f32
    %5 = arith.mulf %a, %4 : f32
    linalg.yield %5 : f32
  } -> !x
  return %3 : !x
}

// -----

// CHECK: missed quantize_transpose at {{.*}}: away (math.round) does not round halves to even
!x = tensor<4x4xf32>
!b = tensor<4x4xi8>
func.func @rounds_away(%x: !x) -> (!b, !x) {
  %0 = qfuse.map %x : (!x) -> !x {
  ^bb0(%a: f32):
    %1 = math.round %a : f32
    qfuse.yield %1 : f32
  } loc("away")
  %2 = qfuse.cast %0 : (!x) -> !b
  %3 = qfuse.transpose %2 [1, 0] : (!b) -> !b
  // This rounding stays in floats.
  %4 = math.floor %x : !x
  %5 = qfuse.transpose %4 [1, 0] : (!x) -> !x
  return %3, %5 : !b, !x
}

// -----

// CHECK: missed quantize_transpose at {{.*}}: shift (qfuse.add) is not part of a quantize
!x = tensor<4x4xf32>
!b = tensor<4x4xi8>
func.func @op_between(%x: !x, %scale: tensor<f32>, %zero: tensor<i8>) -> !b {
  %0 = qfuse.quantize %x, %scale, %zero : (!x, tensor<f32>, tensor<i8>) -> !b
  %1 = qfuse.add %0, %zero : (!b, tensor<i8>) -> !b loc("shift")
  %2 = qfuse.transpose %1 [1, 0] : (!b) -> !b
  return %2 : !b
}
