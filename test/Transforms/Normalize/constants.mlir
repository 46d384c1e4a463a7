// RUN: qfuse-opt %s --qfuse-normalize | FileCheck %s

// CHECK-LABEL: @resources
// CHECK-NEXT: arith.constant dense<{{\[\[}}3, 4, 3, 4]]>
// CHECK-NEXT: return
func.func @resources() -> tensor<1x4xi32> {
  %data = arith.constant dense_resource<data> : tensor<4xi32>
  %one = arith.constant dense<1> : tensor<i32>
  %0 = qfuse.reshape %data to [2, 2] : (tensor<4xi32>) -> tensor<2x2xi32>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<2x2xi32>) -> tensor<2x2xi32>
  %2 = tensor.extract_slice %1[1, 0] [1, 2] [1, 1] : tensor<2x2xi32> to tensor<1x2xi32>
  %3 = qfuse.add %2, %one : (tensor<1x2xi32>, tensor<i32>) -> tensor<1x2xi32>
  %4 = tensor.concat dim(1) %3, %3 : (tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<1x4xi32>
  return %4 : tensor<1x4xi32>
}

// Ties go to even before the zero point is added, and NaN to the lowest value.
// CHECK-LABEL: @quantize
// CHECK-NEXT: qfuse.constant dense<[1, 3, 3, 255, 0]> : tensor<5xui8>
func.func @quantize() -> tensor<5xui8> {
  %x = arith.constant dense<[0.5, 1.5, 2.5, 999.0, 0x7FC00000]> : tensor<5xf32>
  %scale = arith.constant dense<1.0> : tensor<f32>
  %zero = qfuse.constant dense<1> : tensor<ui8>
  %0 = qfuse.quantize %x, %scale, %zero : (tensor<5xf32>, tensor<f32>, tensor<ui8>) -> tensor<5xui8>
  return %0 : tensor<5xui8>
}

// CHECK-LABEL: @mask
// CHECK-NEXT: arith.constant dense<{{\[\[}}0.{{0*}}e+00, -9.{{0*}}e+00], [0.{{0*}}e+00, 0.{{0*}}e+00]]>
func.func @mask() -> tensor<2x2xf32> {
  %rows = arith.constant dense<[[0], [1]]> : tensor<2x1xi64>
  %columns = arith.constant dense<[[0, 1]]> : tensor<1x2xi64>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %low = arith.constant dense<-9.0> : tensor<f32>
  %0 = qfuse.compare le %columns, %rows : (tensor<1x2xi64>, tensor<2x1xi64>) -> tensor<2x2xi1>
  %1 = qfuse.select %0, %zero, %low : (tensor<2x2xi1>, tensor<f32>, tensor<f32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// The quantized fusions need to see 8-bit weights, and elided data cannot be read.
// CHECK-LABEL: @kept
// CHECK: qfuse.dequantize
// CHECK: qfuse.neg
func.func @kept() -> (tensor<2xf32>, tensor<2xf32>) {
  %weights = arith.constant dense<[1, 2]> : tensor<2xi8>
  %scale = arith.constant dense<0.5> : tensor<f32>
  %zero = arith.constant dense<0> : tensor<i8>
  %elided = arith.constant dense_resource<__elided__> : tensor<2xf32>
  %0 = qfuse.dequantize %weights, %scale, %zero : (tensor<2xi8>, tensor<f32>, tensor<i8>) -> tensor<2xf32>
  %1 = qfuse.neg %elided : (tensor<2xf32>) -> tensor<2xf32>
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

{-#
  dialect_resources: { builtin: { data: "0x0400000000000000020000000100000003000000" } }
#-}

// A few bytes of input stand for terabytes here, which are never written out.
// CHECK-LABEL: @huge_splats
// CHECK-DAG: dense<6> : tensor<1099511627776xi32>
// CHECK-DAG: dense<3> : tensor<1099511627775xi32>
// CHECK:     tensor.concat
func.func @huge_splats() -> (tensor<1099511627776xi32>, tensor<2199023255551xi32>) {
  %c = arith.constant dense<3> : tensor<1099511627776xi32>
  %0 = qfuse.add %c, %c : (tensor<1099511627776xi32>, tensor<1099511627776xi32>) -> tensor<1099511627776xi32>
  %1 = tensor.extract_slice %c[1] [1099511627775] [1] : tensor<1099511627776xi32> to tensor<1099511627775xi32>
  %2 = tensor.concat dim(0) %0, %1 : (tensor<1099511627776xi32>, tensor<1099511627775xi32>) -> tensor<2199023255551xi32>
  return %0, %2 : tensor<1099511627776xi32>, tensor<2199023255551xi32>
}
