// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

!x = tensor<?x4xf32>
!column = tensor<?x1xf32>
!s = tensor<f32>
!image = tensor<1x5x2xf32>

// CHECK-LABEL: @pads
// CHECK-DAG: qfuse.pool max %arg0 {{.*}} padding [1, 1]
// CHECK-DAG: qfuse.pool average_with_padding %arg0 {{.*}} padding [1, 1]
// The lowest finite float is larger than -inf, so it is no padding.
// CHECK-DAG: qfuse.pool max %padded {{.*}} padding [0, 0]
func.func @pads(%x: !image) -> (!image, !image, !image) {
  %infinite = arith.constant 0xFF800000 : f32
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant -3.40282347E+38 : f32
  %p0 = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %infinite : f32
  } : !image to tensor<1x7x2xf32>
  %0 = qfuse.pool max %p0 window [3] strides [1] dilations [1] padding [0, 0] : (tensor<1x7x2xf32>) -> !image
  %p1 = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %zero : f32
  } : !image to tensor<1x7x2xf32>
  %1 = qfuse.pool average %p1 window [3] strides [1] dilations [1] padding [0, 0] : (tensor<1x7x2xf32>) -> !image
  %p2 = tensor.pad %x low[0, 1, 0] high[0, 1, 0] {
  ^bb0(%i: index, %j: index, %k: index):
    tensor.yield %lowest : f32
  } : !image to tensor<1x7x2xf32>
  %2 = qfuse.pool max %p2 window [3] strides [1] dilations [1] padding [0, 0] : (tensor<1x7x2xf32>) -> !image
  return %0, %1, %2 : !image, !image, !image
}

// CHECK-LABEL: @unreached_row
// CHECK-NEXT: qfuse.pool max %arg0
func.func @unreached_row(%x: !image) -> tensor<1x2x2xf32> {
  %0 = tensor.extract_slice %x[0, 0, 0] [1, 4, 2] [1, 1, 1] : !image to tensor<1x4x2xf32>
  %1 = qfuse.pool max %0 window [2] strides [2] dilations [1] padding [0, 0] : (tensor<1x4x2xf32>) -> tensor<1x2x2xf32>
  return %1 : tensor<1x2x2xf32>
}

// CHECK-LABEL: @sum_in_steps
// CHECK-NEXT: qfuse.reduce mean %arg0 axes [1, 2]
// CHECK-NEXT: return
func.func @sum_in_steps(%x: !image) -> tensor<1x1x1xf32> {
  %ten = arith.constant dense<10.0> : !s
  %0 = qfuse.reduce sum %x axes [2] : (!image) -> tensor<1x5x1xf32>
  %1 = qfuse.reduce sum %0 axes [1] : (tensor<1x5x1xf32>) -> tensor<1x1x1xf32>
  %2 = qfuse.div %1, %ten : (tensor<1x1x1xf32>, !s) -> tensor<1x1x1xf32>
  return %2 : tensor<1x1x1xf32>
}

// CHECK-LABEL: @statistic_keeps_its_axis
// CHECK-NEXT: qfuse.reduce
// CHECK-NEXT: qfuse.sqrt {{.*}} -> tensor<?x1xf32>
// CHECK-NEXT: return
func.func @statistic_keeps_its_axis(%x: !x) -> !column {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %0 = qfuse.reduce sum %x axes [1] : (!x) -> !column
  %1 = qfuse.reshape %0 to [%n] : (!column) -> tensor<?xf32>
  %2 = qfuse.sqrt %1 : (tensor<?xf32>) -> tensor<?xf32>
  %3 = qfuse.reshape %2 to [%n, 1] : (tensor<?xf32>) -> !column
  return %3 : !column
}

// CHECK-LABEL: @tile
// CHECK-NEXT: qfuse.broadcast %arg0 to [3, 4]
// CHECK-NEXT: return
func.func @tile(%x: tensor<1x4xf32>) -> tensor<3x4xf32> {
  %0 = qfuse.reshape %x to [1, 1, 1, 4] : (tensor<1x4xf32>) -> tensor<1x1x1x4xf32>
  %1 = qfuse.broadcast %0 to [3, 1, 1, 4] : (tensor<1x1x1x4xf32>) -> tensor<3x1x1x4xf32>
  %2 = qfuse.reshape %1 to [3, 4] : (tensor<3x1x1x4xf32>) -> tensor<3x4xf32>
  return %2 : tensor<3x4xf32>
}

// CHECK-LABEL: @batch_of_one
// CHECK: qfuse.matmul %arg0, %{{.*}} : (tensor<5x2xf32>, tensor<2x2xf32>)
// CHECK-NEXT: return
func.func @batch_of_one(%x: tensor<5x2xf32>) -> tensor<5x2xf32> {
  %w = arith.constant dense<[[[1.0, 2.0], [3.0, 4.0]]]> : tensor<1x2x2xf32>
  %0 = qfuse.reshape %x to [1, 5, 2] : (tensor<5x2xf32>) -> !image
  %1 = qfuse.matmul %0, %w : (!image, tensor<1x2x2xf32>) -> !image
  %2 = qfuse.reshape %1 to [5, 2] : (!image) -> tensor<5x2xf32>
  return %2 : tensor<5x2xf32>
}

// CHECK-LABEL: @dequantize_in_pieces
// CHECK: qfuse.dequantize %arg0, %{{.*}} axis 1
// CHECK-NEXT: return
func.func @dequantize_in_pieces(%bytes: tensor<?x4xui8>, %scales: tensor<1x4xf32>) -> !x {
  %zero = arith.constant dense<128.0> : !s
  %0 = qfuse.cast %bytes : (tensor<?x4xui8>) -> !x
  %1 = qfuse.sub %0, %zero : (!x, !s) -> !x
  %2 = qfuse.mul %1, %scales : (!x, tensor<1x4xf32>) -> !x
  return %2 : !x
}

// This cast turns NaN into 0, and a quantize alone would turn it into -128.
// CHECK-LABEL: @rounded_cast
// CHECK: arith.cmpf uno
// CHECK: arith.select
// CHECK: qfuse.quantize
func.func @rounded_cast(%x: !x) -> tensor<?x4xi8> {
  %0 = qfuse.map %x : (!x) -> !x {
  ^bb0(%a: f32):
    %1 = math.roundeven %a : f32
    qfuse.yield %1 : f32
  }
  %2 = qfuse.cast %0 : (!x) -> tensor<?x4xi8>
  return %2 : tensor<?x4xi8>
}
