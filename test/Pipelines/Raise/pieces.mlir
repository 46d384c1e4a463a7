// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s

#id = affine_map<(i, j) -> (i, j)>
#rows = affine_map<(i, j) -> (i)>
!f = tensor<3x4xf32>
!d = tensor<3x4xf64>
!i = tensor<3x4xi8>
!column = tensor<3x1xf32>

// The maximum starts from the lowest float, and has an unused index beside it.
// CHECK-LABEL: @softmax
// CHECK-NEXT: qfuse.softmax %arg0 axis 1
// CHECK-NEXT: return
func.func @softmax(%x: !f) -> !f {
  %lowest = arith.constant dense<-3.40282347E+38> : tensor<3xf32>
  %first = arith.constant dense<0> : tensor<3xi64>
  %max:2 = linalg.generic {indexing_maps = [#id, #rows, #rows], iterator_types = ["parallel", "reduction"]}
      ins(%x : !f) outs(%lowest, %first : tensor<3xf32>, tensor<3xi64>) {
  ^bb0(%a: f32, %most: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %0 = arith.maxnumf %a, %most : f32
    %larger = arith.cmpf ogt, %a, %most : f32
    %1 = arith.select %larger, %here, %at : i64
    linalg.yield %0, %1 : f32, i64
  } -> (tensor<3xf32>, tensor<3xi64>)
  %shift = linalg.broadcast ins(%max#0 : tensor<3xf32>) outs(%x : !f) dimensions = [1]
  %0 = arith.subf %x, %shift : !f
  %1 = math.exp %0 : !f
  %2 = tosa.reduce_sum %1 {axis = 1 : i32} : (!f) -> !column
  %3 = tosa.reciprocal %2 : (!column) -> !column
  %none = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %4 = tosa.mul %3, %1, %none : (!column, !f, tensor<1xi8>) -> !f
  return %4 : !f
}

// CHECK-LABEL: @sum_along_another_axis
// CHECK-NOT: qfuse.softmax
func.func @sum_along_another_axis(%x: !f) -> !f {
  %0 = tosa.reduce_max %x {axis = 0 : i32} : (!f) -> tensor<1x4xf32>
  %1 = tosa.sub %x, %0 : (!f, tensor<1x4xf32>) -> !f
  %2 = tosa.exp %1 : (!f) -> !f
  %3 = tosa.reduce_sum %2 {axis = 1 : i32} : (!f) -> !column
  %4 = tosa.reciprocal %3 : (!column) -> !column
  %none = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %5 = tosa.mul %2, %4, %none : (!f, !column, tensor<1xi8>) -> !f
  return %5 : !f
}

// CHECK-LABEL: @variance_of_a_norm
// CHECK-NOT: f64
// CHECK: return
func.func @variance_of_a_norm(%x: !f) -> (!column, !f) {
  %quarter = arith.constant dense<0.25> : tensor<3x1xf64>
  %0 = arith.extf %x : !f to !d
  %1 = tosa.reduce_sum %0 {axis = 1 : i32} : (!d) -> tensor<3x1xf64>
  %2 = arith.mulf %1, %quarter : tensor<3x1xf64>
  %3 = tosa.sub %0, %2 : (!d, tensor<3x1xf64>) -> !d
  %4 = arith.mulf %3, %3 : !d
  %5 = tosa.reduce_sum %4 {axis = 1 : i32} : (!d) -> tensor<3x1xf64>
  %6 = arith.mulf %quarter, %5 : tensor<3x1xf64>
  %7 = arith.truncf %6 : tensor<3x1xf64> to !column
  %four = arith.constant dense<4.0> : !column
  %8 = tosa.reduce_sum %x {axis = 1 : i32} : (!f) -> !column
  %9 = arith.divf %8, %four : !column
  %10 = tosa.sub %x, %9 : (!f, !column) -> !f
  return %7, %10 : !column, !f
}

// Alone, a variance in f64 may be more accurate than the f32 one.
// CHECK-LABEL: @wide_variance
// CHECK-COUNT-2: qfuse.reduce mean {{.*}}xf64>
func.func @wide_variance(%x: !f) -> !column {
  %quarter = arith.constant dense<0.25> : tensor<3x1xf64>
  %0 = arith.extf %x : !f to !d
  %1 = tosa.reduce_sum %0 {axis = 1 : i32} : (!d) -> tensor<3x1xf64>
  %2 = arith.mulf %1, %quarter : tensor<3x1xf64>
  %3 = tosa.sub %0, %2 : (!d, tensor<3x1xf64>) -> !d
  %4 = arith.mulf %3, %3 : !d
  %5 = tosa.reduce_sum %4 {axis = 1 : i32} : (!d) -> tensor<3x1xf64>
  %6 = arith.mulf %quarter, %5 : tensor<3x1xf64>
  %7 = arith.truncf %6 : tensor<3x1xf64> to !column
  return %7 : !column
}

// CHECK-LABEL: @not_a_mean
// CHECK: qfuse.reduce sum
func.func @not_a_mean(%x: !f) -> !column {
  %three = arith.constant dense<3.0> : !column
  %0 = tosa.reduce_sum %x {axis = 1 : i32} : (!f) -> !column
  %1 = arith.divf %0, %three : !column
  return %1 : !column
}

// No f32 is 0.1.
// CHECK-LABEL: @wide_comparisons
// CHECK: qfuse.compare lt %arg0
// CHECK: qfuse.compare lt {{.*}}xf64>
func.func @wide_comparisons(%x: !f) -> (tensor<3x4xi1>, tensor<3x4xi1>) {
  %half = arith.constant dense<0.5> : !d
  %tenth = arith.constant dense<0.1> : !d
  %0 = arith.extf %x : !f to !d
  %1 = arith.cmpf olt, %0, %half : !d
  %2 = arith.cmpf olt, %0, %tenth : !d
  return %1, %2 : tensor<3x4xi1>, tensor<3x4xi1>
}

// CHECK-LABEL: @quantize_per_axis
// CHECK: %[[Q:.*]] = qfuse.quantize %arg0, %{{.*}} axis 1 : (tensor<3x4xf32>, tensor<4xf32>, tensor<i8>)
// CHECK-NEXT: return %[[Q]]
func.func @quantize_per_axis(%x: !f, %out: !i) -> !i {
  %scales = arith.constant dense<[0.01, 0.1, 0.5, 1.0]> : tensor<4xf32>
  %zero = arith.constant 3.0 : f32
  %low = arith.constant -128.0 : f32
  %high = arith.constant 127.0 : f32
  %0 = linalg.generic {indexing_maps = [#id, affine_map<(i, j) -> (j)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %scales : !f, tensor<4xf32>) outs(%out : !i) {
  ^bb0(%a: f32, %scale: f32, %o: i8):
    %1 = arith.divf %a, %scale : f32
    %2 = math.roundeven %1 : f32
    %3 = arith.addf %2, %zero : f32
    %4 = arith.maximumf %3, %low : f32
    %5 = arith.minimumf %4, %high : f32
    %6 = arith.fptosi %5 : f32 to i8
    linalg.yield %6 : i8
  } -> !i
  return %0 : !i
}

// The zero point is added before rounding, and the range is narrow.
// CHECK-LABEL: @another_rounding
// CHECK: %[[SUM:.*]] = qfuse.add
// CHECK: %[[Q:.*]] = qfuse.quantize %[[SUM]]
// CHECK: qfuse.max %[[Q]]
func.func @another_rounding(%x: !f) -> !i {
  %scale = arith.constant dense<0.01> : !f
  %zero = arith.constant dense<1.0> : !f
  %0 = arith.divf %x, %scale : !f
  %1 = arith.addf %0, %zero : !f
  %2 = math.roundeven %1 : !f
  %3 = tosa.clamp %2 {min_val = -127.0 : f32, max_val = 127.0 : f32} : (!f) -> !f
  %4 = arith.fptosi %3 : !f to !i
  return %4 : !i
}

// CHECK-LABEL: @round_in_pieces
// CHECK-NEXT: qfuse.map %arg0
// CHECK: math.roundeven
// CHECK-NOT: qfuse.select
func.func @round_in_pieces(%x: !f) -> !f {
  %half = arith.constant dense<0.5> : !f
  %two = arith.constant dense<2.0> : !f
  %floor = tosa.floor %x : (!f) -> !f
  %ceil = tosa.ceil %x : (!f) -> !f
  %fraction = arith.subf %x, %floor : !f
  %0 = arith.mulf %floor, %half : !f
  %1 = tosa.floor %0 : (!f) -> !f
  %2 = arith.mulf %1, %two : !f
  %even = arith.cmpf oeq, %floor, %2 : !f
  %tie = arith.cmpf oeq, %fraction, %half : !f
  %below = arith.cmpf ogt, %half, %fraction : !f
  %3 = arith.andi %tie, %even : tensor<3x4xi1>
  %4 = arith.ori %below, %3 : tensor<3x4xi1>
  %5 = arith.select %4, %floor, %ceil : tensor<3x4xi1>, !f
  return %5 : !f
}

// The second zero point is no i8.
// CHECK-LABEL: @dequantize
// CHECK: qfuse.dequantize %{{.*}} : (tensor<3x4xui8>, tensor<f32>, tensor<ui8>)
// CHECK-NOT: qfuse.dequantize
// CHECK: return
func.func @dequantize(%q: !i) -> (!f, !f) {
  %zero = arith.constant dense<200> : tensor<3x4xi32>
  %scale = arith.constant dense<0.1> : !f
  %0 = arith.extui %q : !i to tensor<3x4xi32>
  %1 = arith.subi %0, %zero : tensor<3x4xi32>
  %2 = arith.sitofp %1 : tensor<3x4xi32> to !f
  %3 = arith.mulf %2, %scale : !f
  %4 = arith.extsi %q : !i to tensor<3x4xi32>
  %5 = arith.subi %4, %zero : tensor<3x4xi32>
  %6 = arith.sitofp %5 : tensor<3x4xi32> to !f
  %7 = arith.mulf %6, %scale : !f
  return %3, %7 : !f, !f
}

// CHECK-LABEL: @sigmoid
// CHECK-NEXT: qfuse.sigmoid %arg0
// CHECK-NEXT: return
func.func @sigmoid(%x: !f) -> !f {
  %one = arith.constant dense<1.0> : !f
  %0 = arith.negf %x : !f
  %1 = math.exp %0 : !f
  %2 = arith.addf %one, %1 : !f
  %3 = arith.divf %one, %2 : !f
  return %3 : !f
}

// CHECK-LABEL: @extent_is_not_minus_one
// CHECK-NOT: arith.select
// CHECK: qfuse.reshape %arg0 to [%{{.*}}, 2, 2]
func.func @extent_is_not_minus_one(%x: tensor<?x4xf32>) -> tensor<?x2x2xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %rows = tensor.dim %x, %c0 : tensor<?x4xf32>
  %inferred = arith.cmpi slt, %rows, %c0 : index
  %first = arith.select %inferred, %c2, %rows : index
  %shape = tensor.from_elements %first, %c2, %c2 : tensor<3xindex>
  %0 = tensor.reshape %x(%shape) : (tensor<?x4xf32>, tensor<3xindex>) -> tensor<?x2x2xf32>
  return %0 : tensor<?x2x2xf32>
}

// The batch of one is not an axis that a reduction dropped, so it stays.
// CHECK-LABEL: @softmax_in_a_batch_of_one
// CHECK: qfuse.softmax %{{.*}} axis 2
func.func @softmax_in_a_batch_of_one(%x: !f) -> tensor<1x3x4xf32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<1x3xf32>
  %zeros = arith.constant dense<0.0> : tensor<1x3xf32>
  %0 = tensor.expand_shape %x [[0, 1], [2]] output_shape [1, 3, 4] : !f into tensor<1x3x4xf32>
  %1 = linalg.reduce { arith.maximumf } ins(%0 : tensor<1x3x4xf32>) outs(%lowest : tensor<1x3xf32>) dimensions = [2]
  %2 = linalg.broadcast ins(%1 : tensor<1x3xf32>) outs(%0 : tensor<1x3x4xf32>) dimensions = [2]
  %3 = arith.subf %0, %2 : tensor<1x3x4xf32>
  %4 = math.exp %3 : tensor<1x3x4xf32>
  %5 = linalg.reduce { arith.addf } ins(%4 : tensor<1x3x4xf32>) outs(%zeros : tensor<1x3xf32>) dimensions = [2]
  %6 = linalg.broadcast ins(%5 : tensor<1x3xf32>) outs(%0 : tensor<1x3x4xf32>) dimensions = [2]
  %7 = arith.divf %4, %6 : tensor<1x3x4xf32>
  return %7 : tensor<1x3x4xf32>
}
