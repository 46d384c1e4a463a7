// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=linalg.
// RUN: qfuse-opt %s --linalg-generalize-named-ops --qfuse-raise --qfuse-raise | FileCheck %s --implicit-check-not=linalg.

#id = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#row = affine_map<(i, j) -> (j)>
#copy = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}
!f = tensor<3x4xf32>

// CHECK-LABEL: @body_in_pieces
// CHECK-DAG: %[[X:.*]] = qfuse.transpose %arg0 [1, 0]
// CHECK-DAG: %[[SCALE:.*]] = arith.constant dense<1.000000e-01> : tensor<f32>
// CHECK-DAG: %[[SCALED:.*]] = qfuse.mul %[[X]], %[[SCALE]]
// CHECK-DAG: %[[BIAS:.*]] = qfuse.reshape %arg1 to [1, 4]
// CHECK: %[[SUM:.*]] = qfuse.add %[[SCALED]], %[[BIAS]]
// CHECK: qfuse.map %[[SUM]]
// CHECK: math.sin
func.func @body_in_pieces(%x: tensor<4x?xf32>, %bias: tensor<4xf32>, %out: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %wide = arith.constant 0.1 : f64
  %0 = linalg.generic {indexing_maps = [#swapped, #row, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x, %bias : tensor<4x?xf32>, tensor<4xf32>) outs(%out : tensor<?x4xf32>) {
  ^bb0(%a: f32, %b: f32, %o: f32):
    %scale = arith.truncf %wide : f64 to f32
    %1 = arith.mulf %a, %scale : f32
    %2 = arith.addf %1, %b : f32
    %3 = math.sin %2 : f32
    linalg.yield %3 : f32
  } -> tensor<?x4xf32>
  return %0 : tensor<?x4xf32>
}

// CHECK-LABEL: @named
// CHECK: %[[ROW:.*]] = qfuse.reshape %arg1 to [1, 4]
// CHECK: %[[SUM:.*]] = qfuse.add %arg0, %[[ROW]]
// CHECK: %[[RELU:.*]] = qfuse.clamp %[[SUM]] :
// CHECK: qfuse.transpose %[[RELU]] [1, 0]
func.func @named(%x: !f, %row: tensor<4xf32>) -> tensor<4x3xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : !f
  %t = tensor.empty() : tensor<4x3xf32>
  %0 = linalg.broadcast ins(%row : tensor<4xf32>) outs(%e : !f) dimensions = [0]
  %1 = linalg.add ins(%x, %0 : !f, !f) outs(%e : !f) -> !f
  %2 = linalg.fill ins(%zero : f32) outs(%e : !f) -> !f
  %3 = linalg.max ins(%2, %1 : !f, !f) outs(%e : !f) -> !f
  %4 = linalg.transpose ins(%3 : !f) outs(%t : tensor<4x3xf32>) permutation = [1, 0]
  return %4 : tensor<4x3xf32>
}

// Only the first keeps NaN, as ReLU does.
// CHECK-LABEL: @relu_by_select
// CHECK: qfuse.clamp %arg0 :
// CHECK: qfuse.compare gt
// CHECK: qfuse.select
func.func @relu_by_select(%x: !f) -> (!f, !f) {
  %zero = arith.constant 0.0 : f32
  %0:2 = linalg.generic {indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x : !f) outs(%x, %x : !f, !f) {
  ^bb0(%a: f32, %o: f32, %p: f32):
    %1 = arith.cmpf ugt, %a, %zero : f32
    %2 = arith.select %1, %a, %zero : f32
    %3 = arith.cmpf ogt, %a, %zero : f32
    %4 = arith.select %3, %a, %zero : f32
    linalg.yield %2, %4 : f32, f32
  } -> (!f, !f)
  return %0#0, %0#1 : !f, !f
}

// CHECK-LABEL: @signedness
// CHECK: qfuse.compare lt {{.*}}xui8>
// CHECK: qfuse.max {{.*}}xui8>
// CHECK: arith.extsi %{{.*}} : i1 to i8
// CHECK: arith.trunci %{{.*}} : i8 to i1
func.func @signedness(%x: tensor<3x4xi8>, %y: tensor<3x4xi8>) -> tensor<3x4xi8> {
  %0 = linalg.generic #copy ins(%x : tensor<3x4xi8>) outs(%y : tensor<3x4xi8>) {
  ^bb0(%a: i8, %b: i8):
    %less = arith.cmpi ult, %a, %b : i8
    %most = arith.maxui %a, %b : i8
    %ones = arith.extsi %less : i1 to i8
    %1 = arith.select %less, %most, %ones : i8
    %odd = arith.trunci %a : i8 to i1
    %bit = arith.extui %odd : i1 to i8
    %2 = arith.addi %1, %bit : i8
    linalg.yield %2 : i8
  } -> tensor<3x4xi8>
  return %0 : tensor<3x4xi8>
}

// CHECK-LABEL: @indices
// CHECK: dense<{{.*}}[0, 1, 2, 3]
// CHECK: qfuse.compare le
func.func @indices(%x: !f) -> !f {
  %low = arith.constant -1.0e4 : f32
  %0 = linalg.generic #copy ins(%x : !f) outs(%x : !f) {
  ^bb0(%a: f32, %o: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %1 = arith.cmpi sle, %j, %i : index
    %2 = arith.select %1, %a, %low : f32
    linalg.yield %2 : f32
  } -> !f
  return %0 : !f
}

// CHECK-LABEL: @embedding
// CHECK: qfuse.reduce min
// CHECK: cf.assert %{{.*}}, "too large"
// CHECK: qfuse.gather %arg0, %{{.*}} axis 0
func.func @embedding(%table: tensor<9x4xf32>, %ids: tensor<3xi32>) -> !f {
  %c9 = arith.constant 9 : index
  %e = tensor.empty() : !f
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi32>) outs(%e : !f) {
  ^bb0(%id: i32, %o: f32):
    %i = arith.index_cast %id : i32 to index
    %j = linalg.index 1 : index
    %inside = arith.cmpi slt, %i, %c9 : index
    cf.assert %inside, "too large"
    %1 = tensor.extract %table[%i, %j] : tensor<9x4xf32>
    linalg.yield %1 : f32
  } -> !f
  return %0 : !f
}

// The first and the last axis are picked, and the one between passes through.
// CHECK-LABEL: @gather_of_two_axes
// CHECK: qfuse.transpose %arg0 [0, 2, 1]
// CHECK: qfuse.gather {{.*}} : (tensor<15x4xf32>, tensor<3xi64>)
func.func @gather_of_two_axes(%table: tensor<3x4x5xf32>, %ids: tensor<3xi64>) -> !f {
  %e = tensor.empty() : !f
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<3xi64>) outs(%e : !f) {
  ^bb0(%id: i64, %o: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %k = arith.index_cast %id : i64 to index
    %1 = tensor.extract %table[%i, %j, %k] : tensor<3x4x5xf32>
    linalg.yield %1 : f32
  } -> !f
  return %0 : !f
}

// CHECK-LABEL: @fixed_subscript
// CHECK: tensor.extract_slice %arg0[2, 0] [1, 4]
// CHECK: qfuse.broadcast %{{.*}} to [3, 4]
func.func @fixed_subscript(%x: !f) -> !f {
  %e = tensor.empty() : !f
  %0 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (2, j)>, #id], iterator_types = ["parallel", "parallel"]}
      ins(%x : !f) outs(%e : !f) {
  ^bb0(%a: f32, %o: f32):
    linalg.yield %a : f32
  } -> !f
  return %0 : !f
}

// CHECK-LABEL: @on_tensors
// CHECK: qfuse.mul %arg0, %arg0
// CHECK: qfuse.sqrt
// CHECK: qfuse.div
func.func @on_tensors(%x: !f) -> !f {
  %0 = arith.mulf %x, %x : !f
  %1 = math.rsqrt %0 : !f
  return %1 : !f
}

// CHECK-LABEL: @reshapes
// CHECK: %[[FLAT:.*]] = qfuse.reshape %arg0 to [2, 6]
// CHECK: tensor.concat dim(1) %[[FLAT]], %arg1
func.func @reshapes(%x: !f, %y: tensor<2x1xf32>) -> tensor<2x7xf32> {
  %0 = tensor.collapse_shape %x [[0, 1]] : !f into tensor<12xf32>
  %1 = tensor.expand_shape %0 [[0, 1]] output_shape [2, 6] : tensor<12xf32> into tensor<2x6xf32>
  %e = tensor.empty() : tensor<2x7xf32>
  %2 = tensor.insert_slice %1 into %e[0, 0] [2, 6] [1, 1] : tensor<2x6xf32> into tensor<2x7xf32>
  %3 = tensor.insert_slice %y into %2[0, 6] [2, 1] [1, 1] : tensor<2x1xf32> into tensor<2x7xf32>
  return %3 : tensor<2x7xf32>
}

// The result provably has the first operand's extents.
// CHECK-LABEL: @equal_dynamic_extents
// CHECK: cf.assert %{{.*}}operands disagree"
// CHECK-NOT: qfuse.broadcast
// CHECK: qfuse.add %arg0
// CHECK-NEXT: return
func.func @equal_dynamic_extents(%x: tensor<?x4xf32>, %row: tensor<4xf32>, %out: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %0 = linalg.broadcast ins(%row : tensor<4xf32>) outs(%out : tensor<?x4xf32>) dimensions = [0]
  %1 = linalg.add ins(%x, %0 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%out : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %1 : tensor<?x4xf32>
}
