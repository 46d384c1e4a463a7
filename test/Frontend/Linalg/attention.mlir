// RUN: qfuse-opt %s --qfuse-raise | FileCheck %s --implicit-check-not=tm_tensor
// RUN: qfuse-opt %s | qfuse-opt --qfuse-raise | FileCheck %s --implicit-check-not=tm_tensor

!t = tensor<2x3x4xf32>

// CHECK-LABEL: @default_scale
// CHECK: %[[SCALE:.*]] = arith.constant dense<5.000000e-01>
// CHECK: %[[SCORES:.*]] = qfuse.mul %{{.*}}, %[[SCALE]]
// CHECK: %[[WEIGHTS:.*]] = qfuse.softmax %[[SCORES]] axis 2
// CHECK: qfuse.matmul %[[WEIGHTS]], %arg2
func.func @default_scale(%q: !t, %k: !t, %v: !t) -> !t {
  %e = tensor.empty() : !t
  %0 = tm_tensor.attention ins(%q, %k, %v : !t, !t, !t) outs(%e : !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: @masked
// CHECK: arith.constant dense<2.500000e-01>
// CHECK: qfuse.select %arg3
// CHECK: qfuse.reduce min
func.func @masked(%q: !t, %k: !t, %v: !t, %mask: tensor<2x3x3xi1>) -> !t {
  %e = tensor.empty() : !t
  %0 = tm_tensor.attention {scale = 0.25 : f64} ins(%q, %k, %v, %mask : !t, !t, !t, tensor<2x3x3xi1>) outs(%e : !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: @softmax
// CHECK-NEXT: qfuse.softmax %arg0 axis 1
func.func @softmax(%x: !t) -> !t {
  %e = tensor.empty() : !t
  %0 = linalg.softmax dimension(1) ins(%x : !t) outs(%e : !t) -> !t
  return %0 : !t
}
