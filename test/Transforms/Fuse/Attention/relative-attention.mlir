// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-to-runtime | FileCheck %s --check-prefix=CALL

// Each near miss changes one line.
// RUN: sed 's/%%wide\[0, 0, 1\]/%%wide[0, 0, 0]/' %s | qfuse-opt --qfuse-fuse=summary 2>&1 | FileCheck %s --check-prefix=SKEW
// RUN: sed 's/constant 0.0 : f32/constant 1.0 : f32/' %s | qfuse-opt --qfuse-fuse=summary 2>&1 | FileCheck %s --check-prefix=SKEW
// RUN: sed 's/return %%sum, %%mask/return %%sum, %%p/' %s | qfuse-opt --qfuse-fuse=summary 2>&1 | FileCheck %s --check-prefix=USED
// RUN: sed 's/^!narrow = .*/!narrow = tensor<1x5x1xf32>/; s/^!term = .*/!term = tensor<2x3x1xf32>/' %s \
// RUN:   | qfuse-opt --qfuse-fuse=summary 2>&1 | FileCheck %s --check-prefix=WIDTH

// SKEW: missed attention {{.*}} are not those between relative positions and keys
// USED: missed attention {{.*}} the softmax's result is also
// WIDTH: missed attention {{.*}} both kinds of values one width

// CHECK: qfuse.fused = {attention = 1 : i64}
// CHECK: qfuse.relative_attention %arg0, %{{.*}}, %arg2, %{{.*}}, %arg4 [add %arg5]
// CHECK-NOT: tensor.pad
// CALL: call @qfuse_relative_attention.0(
!rows = tensor<2x3x4xf32>
!scores = tensor<2x3x3xf32>
!narrow = tensor<1x5x4xf32>
!term = tensor<2x3x4xf32>
func.func @block(%q: !rows, %kt: tensor<2x4x3xf32>, %v: !rows, %rkt: tensor<1x4x5xf32>, %rv: !narrow,
                 %mask: !scores) -> (!rows, !scores) {
  %zero = arith.constant 0.0 : f32
  %plain = qfuse.matmul %q, %kt : (!rows, tensor<2x4x3xf32>) -> !scores
  %0 = qfuse.matmul %q, %rkt : (!rows, tensor<1x4x5xf32>) -> tensor<2x3x5xf32>
  %1 = tensor.pad %0 low[0, 0, 0] high[0, 0, 1] {
  ^bb0(%a: index, %b: index, %c: index):
    tensor.yield %zero : f32
  } : tensor<2x3x5xf32> to tensor<2x3x6xf32>
  %2 = qfuse.reshape %1 to [2, 18] : (tensor<2x3x6xf32>) -> tensor<2x18xf32>
  %3 = tensor.pad %2 low[0, 0] high[0, 2] {
  ^bb0(%a: index, %b: index):
    tensor.yield %zero : f32
  } : tensor<2x18xf32> to tensor<2x20xf32>
  %4 = qfuse.reshape %3 to [2, 4, 5] : (tensor<2x20xf32>) -> tensor<2x4x5xf32>
  %bias = tensor.extract_slice %4[0, 0, 2] [2, 3, 3] [1, 1, 1] : tensor<2x4x5xf32> to !scores
  %5 = qfuse.add %plain, %bias : (!scores, !scores) -> !scores
  %6 = qfuse.add %5, %mask : (!scores, !scores) -> !scores
  %p = qfuse.softmax %6 axis 2 : (!scores) -> !scores
  %weighed = qfuse.matmul %p, %v : (!scores, !rows) -> !rows
  %7 = tensor.pad %p low[0, 0, 0] high[0, 0, 2] {
  ^bb0(%a: index, %b: index, %c: index):
    tensor.yield %zero : f32
  } : !scores to tensor<2x3x5xf32>
  %8 = qfuse.reshape %7 to [2, 15] : (tensor<2x3x5xf32>) -> tensor<2x15xf32>
  %9 = tensor.pad %8 low[0, 3] high[0, 0] {
  ^bb0(%a: index, %b: index):
    tensor.yield %zero : f32
  } : tensor<2x15xf32> to tensor<2x18xf32>
  %wide = qfuse.reshape %9 to [2, 3, 6] : (tensor<2x18xf32>) -> tensor<2x3x6xf32>
  %10 = tensor.extract_slice %wide[0, 0, 1] [2, 3, 5] [1, 1, 1] : tensor<2x3x6xf32> to tensor<2x3x5xf32>
  %relative = qfuse.matmul %10, %rv : (tensor<2x3x5xf32>, !narrow) -> !term
  %sum = qfuse.add %weighed, %relative : (!rows, !term) -> !rows
  return %sum, %mask : !rows, !scores
}
