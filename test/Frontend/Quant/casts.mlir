// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=cast

!f = tensor<3x4xf32>
!signed = tensor<3x4x!quant.uniform<i8:f32, 0.05:3>>
!columns = tensor<3x4x!quant.uniform<u8:f32:1, {0.05:128, 0.1:100, 0.2:90, 0.4:20}>>

// A qcast rounds toward zero, as upstream's lowering does.
// CHECK-LABEL: @pair
// CHECK: qfuse.div
// CHECK: qfuse.add
// CHECK: qfuse.cast {{.*}} -> tensor<3x4xi32>
// CHECK: qfuse.cast
// CHECK: %[[Q:.*]] = qfuse.quantize
// CHECK: %[[TWICE:.*]] = qfuse.add %[[Q]], %[[Q]]
// CHECK: qfuse.dequantize %[[TWICE]]
func.func @pair(%x: !f) -> !f {
  %0 = quant.qcast %x : !f to !signed
  %1 = quant.scast %0 : !signed to tensor<3x4xi8>
  %2 = arith.addi %1, %1 : tensor<3x4xi8>
  %3 = quant.scast %2 : tensor<3x4xi8> to !signed
  %4 = quant.dcast %3 : !signed to !f
  return %4 : !f
}

// Arguments and results keep their types.
// CHECK-LABEL: @per_axis
// CHECK: quant.scast %arg0
// CHECK: qfuse.cast {{.*}} -> tensor<3x4xui8>
// CHECK: qfuse.dequantize {{.*}} axis 1 : (tensor<3x4xui8>, tensor<4xf32>, tensor<4xui8>)
func.func @per_axis(%q: !columns) -> !f {
  %0 = quant.dcast %q : !columns to !f
  return %0 : !f
}
