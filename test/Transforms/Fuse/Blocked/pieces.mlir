// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-raise --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

#all = affine_map<(n, g, k) -> (n, g, k)>
#block = affine_map<(n, g, k) -> (n, g)>

// The integers are i4, and the product sums over the blocks and within them.
// CHECK-LABEL: @linalg
// CHECK: %[[DATA:.*]] = qfuse.constant dense<51> : tensor<6x32xui8>
// CHECK: qfuse.blocked_matmul %{{.*}}, %[[DATA]] scales %{{.*}} zero %{{.*}} bits 4 block 32 depth 64
// CHECK-NOT: linalg.generic
func.func @linalg(%x: tensor<?x2x32xf32>, %s: tensor<6x2xf32>, %z: tensor<6x2xf32>, %y: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %q = arith.constant dense<3> : tensor<6x2x32xi4>
  %empty = tensor.empty() : tensor<6x2x32xf32>
  %w = linalg.generic {indexing_maps = [#all, #block, #block, #all], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%q, %s, %z : tensor<6x2x32xi4>, tensor<6x2xf32>, tensor<6x2xf32>) outs(%empty : tensor<6x2x32xf32>) {
  ^bb0(%integer: i4, %scale: f32, %zero: f32, %out: f32):
    %0 = arith.extui %integer : i4 to i32
    %1 = arith.uitofp %0 : i32 to f32
    %2 = arith.subf %1, %zero : f32
    %3 = arith.mulf %2, %scale : f32
    linalg.yield %3 : f32
  } -> tensor<6x2x32xf32>
  %r = linalg.generic {indexing_maps = [affine_map<(m, n, g, k) -> (m, g, k)>, affine_map<(m, n, g, k) -> (n, g, k)>,
                                        affine_map<(m, n, g, k) -> (m, n)>],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%x, %w : tensor<?x2x32xf32>, tensor<6x2x32xf32>) outs(%y : tensor<?x6xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %0 = arith.mulf %a, %b : f32
    %1 = arith.addf %sum, %0 : f32
    linalg.yield %1 : f32
  } -> tensor<?x6xf32>
  return %r : tensor<?x6xf32>
}

!q = tensor<6x2x32xi8>
!i = tensor<6x2x32xi32>
!f = tensor<6x2x32xf32>
!s = tensor<6x2x1xf32>
!w = tensor<6x64xf32>

// CHECK-LABEL: @integer_zero_points
// CHECK: qfuse.blocked_gather {{.*}} bits 8 block 32 depth 64 : (tensor<?xi64>, tensor<6x64xi8>, tensor<6x2xf32>, tensor<6x2xi8>)
func.func @integer_zero_points(%i: tensor<?xi64>, %q: !q, %z: tensor<6x2x1xi8>, %s: !s) -> tensor<?x64xf32> {
  %0 = qfuse.cast %q : (!q) -> !i
  %1 = qfuse.cast %z : (tensor<6x2x1xi8>) -> tensor<6x2x1xi32>
  %2 = qfuse.sub %0, %1 : (!i, tensor<6x2x1xi32>) -> !i
  %3 = qfuse.cast %2 : (!i) -> !f
  %4 = qfuse.mul %3, %s : (!f, !s) -> !f
  %5 = qfuse.reshape %4 to [6, 64] : (!f) -> !w
  %6 = qfuse.gather %5, %i axis 0 : (!w, tensor<?xi64>) -> tensor<?x64xf32>
  return %6 : tensor<?x64xf32>
}

// The rows of the second table would end within a block.
// CHECK-LABEL: @row_for_each_block
// CHECK: qfuse.blocked_gather {{.*}} bits 8 block 32 depth 64
// CHECK: qfuse.gather
func.func @row_for_each_block(%i: tensor<?xi64>, %q: tensor<12x32xi8>, %s: tensor<12x1xf32>)
    -> (tensor<?x64xf32>, tensor<?x48xf32>) {
  %0 = qfuse.cast %q : (tensor<12x32xi8>) -> tensor<12x32xf32>
  %1 = qfuse.mul %0, %s : (tensor<12x32xf32>, tensor<12x1xf32>) -> tensor<12x32xf32>
  %2 = qfuse.reshape %1 to [6, 64] : (tensor<12x32xf32>) -> !w
  %3 = qfuse.gather %2, %i axis 0 : (!w, tensor<?xi64>) -> tensor<?x64xf32>
  %4 = qfuse.reshape %1 to [8, 48] : (tensor<12x32xf32>) -> tensor<8x48xf32>
  %5 = qfuse.gather %4, %i axis 0 : (tensor<8x48xf32>, tensor<?xi64>) -> tensor<?x48xf32>
  return %3, %5 : tensor<?x64xf32>, tensor<?x48xf32>
}

// CHECK-LABEL: @one_zero_point
// CHECK: qfuse.blocked_gather {{.*}} tensor<6x2xf32>, tensor<6x2xi8>)
func.func @one_zero_point(%i: tensor<?xi64>, %q: tensor<12x32xi8>, %s: tensor<12xf32>, %z: tensor<1xi8>) -> tensor<?x64xf32> {
  %0 = qfuse.dequantize %q, %s, %z : (tensor<12x32xi8>, tensor<12xf32>, tensor<1xi8>) -> tensor<12x32xf32>
  %1 = qfuse.reshape %0 to [6, 64] : (tensor<12x32xf32>) -> !w
  %2 = qfuse.gather %1, %i axis 0 : (!w, tensor<?xi64>) -> tensor<?x64xf32>
  return %2 : tensor<?x64xf32>
}

// CHECK-LABEL: @scale_for_each_column
// CHECK-NOT: qfuse.blocked_
func.func @scale_for_each_column(%i: tensor<?xi64>, %q: tensor<32x32xi8>, %s: tensor<1x32xf32>) -> tensor<?x64xf32> {
  %0 = qfuse.cast %q : (tensor<32x32xi8>) -> tensor<32x32xf32>
  %1 = qfuse.mul %0, %s : (tensor<32x32xf32>, tensor<1x32xf32>) -> tensor<32x32xf32>
  %2 = qfuse.reshape %1 to [16, 64] : (tensor<32x32xf32>) -> tensor<16x64xf32>
  %3 = qfuse.gather %2, %i axis 0 : (tensor<16x64xf32>, tensor<?xi64>) -> tensor<?x64xf32>
  return %3 : tensor<?x64xf32>
}

// A scale that varies within a block, a difference that may wrap, and a user that no kernel serves.
// CHECK-LABEL: @other_arithmetic
// CHECK-NOT: qfuse.blocked_
func.func @other_arithmetic(%i: tensor<?xi64>, %q: !q, %z: tensor<6x2x1xi32>, %s: !s, %each: tensor<6x1x32xf32>)
    -> (tensor<?x64xf32>, tensor<?x64xf32>, !w) {
  %floats = qfuse.cast %q : (!q) -> !f
  %0 = qfuse.mul %floats, %each : (!f, tensor<6x1x32xf32>) -> !f
  %1 = qfuse.reshape %0 to [6, 64] : (!f) -> !w
  %2 = qfuse.gather %1, %i axis 0 : (!w, tensor<?xi64>) -> tensor<?x64xf32>
  %wide = qfuse.cast %q : (!q) -> !i
  %3 = qfuse.sub %wide, %z : (!i, tensor<6x2x1xi32>) -> !i
  %4 = qfuse.cast %3 : (!i) -> !f
  %5 = qfuse.mul %4, %s : (!f, !s) -> !f
  %6 = qfuse.reshape %5 to [6, 64] : (!f) -> !w
  %7 = qfuse.gather %6, %i axis 0 : (!w, tensor<?xi64>) -> tensor<?x64xf32>
  %8 = qfuse.mul %floats, %s : (!f, !s) -> !f
  %9 = qfuse.reshape %8 to [6, 64] : (!f) -> !w
  return %2, %7, %9 : tensor<?x64xf32>, tensor<?x64xf32>, !w
}

// CHECK-LABEL: @small_blocks
// CHECK-NOT: qfuse.blocked_
// MISS: a block has 8 weights; quantize with a multiple of 16
func.func @small_blocks(%x: tensor<?x16xf32>, %q: tensor<2x8x6xi8>, %s: tensor<2x1x6xf32>) -> tensor<?x6xf32> {
  %0 = qfuse.cast %q : (tensor<2x8x6xi8>) -> tensor<2x8x6xf32>
  %1 = qfuse.mul %0, %s : (tensor<2x8x6xf32>, tensor<2x1x6xf32>) -> tensor<2x8x6xf32>
  %2 = qfuse.reshape %1 to [16, 6] : (tensor<2x8x6xf32>) -> tensor<16x6xf32>
  %3 = qfuse.matmul %x, %2 : (tensor<?x16xf32>, tensor<16x6xf32>) -> tensor<?x6xf32>
  return %3 : tensor<?x6xf32>
}
