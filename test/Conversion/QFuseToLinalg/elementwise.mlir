// RUN: qfuse-opt %s --qfuse-to-linalg --cse | FileCheck %s --implicit-check-not=qfuse.

// CHECK-DAG: #[[FULL:.*]] = affine_map<(d0, d1) -> (d0, d1)>
// CHECK-DAG: #[[ROW:.*]] = affine_map<(d0, d1) -> (0, d1)>
// CHECK-DAG: #[[SCALAR:.*]] = affine_map<(d0, d1) -> ()>

// CHECK-LABEL: @static_broadcast
// CHECK-NOT: cf.assert
// CHECK: indexing_maps = [#[[FULL]], #[[ROW]], #[[FULL]]]
// CHECK: arith.addf
// CHECK: indexing_maps = [#[[FULL]], #[[SCALAR]], #[[FULL]]]
// CHECK: arith.subf
func.func @static_broadcast(%x: tensor<?x4xf32>, %row: tensor<1x4xf32>, %s: tensor<f32>) -> tensor<?x4xf32> {
  %0 = qfuse.add %x, %row : (tensor<?x4xf32>, tensor<1x4xf32>) -> tensor<?x4xf32>
  %1 = qfuse.sub %0, %s : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
  return %1 : tensor<?x4xf32>
}

// CHECK-LABEL: @extent_may_be_one
// CHECK: %[[SAME:.*]] = arith.cmpi eq, %{{.*}}, %c4
// CHECK: cf.assert %{{.*}}, "mul at scale: extents along axis 0 do not broadcast"
// CHECK: %[[STRIDE:.*]] = arith.select %[[SAME]], %c1, %c0
// CHECK: %[[VIEW:.*]] = tensor.extract_slice %arg1[0] [4] [%[[STRIDE]]]
// CHECK: ins(%arg0, %[[VIEW]] :
func.func @extent_may_be_one(%x: tensor<4xf32>, %y: tensor<?xf32>) -> tensor<4xf32> {
  %0 = qfuse.mul %x, %y : (tensor<4xf32>, tensor<?xf32>) -> tensor<4xf32> loc("scale")
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @extents_proven_equal
// CHECK-NOT: {{cf.assert|extract_slice}}
// CHECK: return
func.func @extents_proven_equal(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = qfuse.exp %x : (tensor<?xf32>) -> tensor<?xf32>
  %1 = qfuse.div %0, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @stated_extent
// CHECK: cf.assert %{{.*}}the result's axis 0 is not of extent 4"
// CHECK: arith.negf
func.func @stated_extent(%x: tensor<?xf32>) -> tensor<4xf32> {
  %0 = qfuse.neg %x : (tensor<?xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

!f = tensor<4xf32>
!b = tensor<4xi1>
!u = tensor<4xui8>

// CHECK-LABEL: @floats
// CHECK: math.sqrt
// CHECK: math.erf
// CHECK: math.tanh
// CHECK: math.exp
// CHECK: arith.divf
// CHECK: math.powf
// CHECK: arith.maximumf
// CHECK: arith.minimumf
// CHECK: arith.maximumf
// CHECK-NEXT: linalg.yield
// CHECK: math.sin
func.func @floats(%x: !f) -> !f {
  %0 = qfuse.sqrt %x : (!f) -> !f
  %1 = qfuse.erf %0 : (!f) -> !f
  %2 = qfuse.tanh %1 : (!f) -> !f
  %3 = qfuse.sigmoid %2 : (!f) -> !f
  %4 = qfuse.pow %3, %x : (!f, !f) -> !f
  %5 = qfuse.max %4, %x : (!f, !f) -> !f
  %6 = qfuse.min %5, %x : (!f, !f) -> !f
  %7 = qfuse.clamp %6 : (!f) -> !f
  %8 = qfuse.map %7 : (!f) -> !f {
  ^bb0(%a: f32):
    %s = math.sin %a : f32
    qfuse.yield %s : f32
  }
  return %8 : !f
}

// CHECK-LABEL: @booleans
// CHECK: arith.cmpf uno
// CHECK: arith.cmpf une
// CHECK: arith.xori
// CHECK: arith.andi
// CHECK: arith.ori
// CHECK: arith.select
func.func @booleans(%x: !f, %y: !f) -> !f {
  %0 = qfuse.is_nan %x : (!f) -> !b
  %1 = qfuse.compare ne %x, %y : (!f, !f) -> !b
  %2 = qfuse.not %0 : (!b) -> !b
  %3 = qfuse.and %1, %2 : (!b, !b) -> !b
  %4 = qfuse.or %3, %0 : (!b, !b) -> !b
  %5 = qfuse.select %4, %x, %y : (!b, !f, !f) -> !f
  return %5 : !f
}

// CHECK-LABEL: @unsigned
// CHECK: unrealized_conversion_cast %{{.*}} : ui8 to i8
// CHECK: %[[DIVISOR:.*]] = arith.select
// CHECK: arith.divui %{{.*}}, %[[DIVISOR]]
// CHECK: arith.maxui
// CHECK: arith.uitofp
func.func @unsigned(%x: !u, %y: !u) -> !f {
  %0 = qfuse.div %x, %y : (!u, !u) -> !u
  %1 = qfuse.max %0, %y : (!u, !u) -> !u
  %2 = qfuse.cast %1 : (!u) -> !f
  return %2 : !f
}

// CHECK-LABEL: @quantization
// CHECK: arith.divf
// CHECK: math.roundeven
// CHECK: arith.addf
// CHECK: arith.cmpf ogt
// CHECK: arith.cmpf olt
// CHECK: arith.fptoui
// CHECK: arith.subi %{{.*}} : i32
// CHECK: arith.sitofp
// CHECK: arith.mulf
func.func @quantization(%x: !f, %scale: !f, %zero: tensor<ui8>) -> !f {
  %0 = qfuse.quantize %x, %scale, %zero : (!f, !f, tensor<ui8>) -> !u
  %1 = qfuse.dequantize %0, %scale, %zero : (!u, !f, tensor<ui8>) -> !f
  return %1 : !f
}
