// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse --emit-bytecode | qfuse-opt --qfuse-to-tensor-calls | FileCheck %s --check-prefix=CALL
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-decompose --qfuse-fuse | FileCheck %s
// RUN: sed 's/^.. BAD //' %s | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=INVALID

// CHECK: qfuse.fused = {{.*}}layer_norm = 2
// CHECK-SAME: the mean is over axes [0]

!x = tensor<?x4xf32>
!r = tensor<?x1xf32>
!s = tensor<f32>

func.func private @variance(%x: !x, %mean: !r) -> !r {
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [1] : (!x) -> !r
  %2 = qfuse.mul %mean, %mean : (!r, !r) -> !r
  %3 = qfuse.sub %1, %2 : (!r, !r) -> !r
  return %3 : !r
}

func.func private @normalize(%x: !x, %variance: !r) -> !x {
  %epsilon = arith.constant dense<0.25> : !s
  %mean = qfuse.reduce mean %x axes [1] : (!x) -> !r
  %0 = qfuse.sub %x, %mean : (!x, !r) -> !x
  %1 = qfuse.add %variance, %epsilon : (!r, !s) -> !r
  %2 = qfuse.sqrt %1 : (!r) -> !r
  %3 = qfuse.div %0, %2 : (!x, !r) -> !x
  return %3 : !x
}

// CHECK-LABEL: @plain
// CHECK-NEXT: qfuse.moment_norm %arg0 epsilon 2.500000e-01
// CALL: qfuse_rt.plan "epsilon=0.25 moments=1" {{.*}}<"layer_norm">
func.func @plain(%x: !x) -> !x {
  %mean = qfuse.reduce mean %x axes [1] : (!x) -> !r
  %0 = call @variance(%x, %mean) : (!x, !r) -> !r
  %1 = call @normalize(%x, %0) : (!x, !r) -> !x
  return %1 : !x
}

// CHECK-LABEL: @clamped_with_splat_bias
// CHECK: %[[BIAS:.*]] = arith.constant dense<5.000000e-01> : tensor<4xf32>
// CHECK: qfuse.moment_norm clamped %arg0 scale %{{.*}} bias %[[BIAS]] epsilon
// CALL: qfuse_rt.plan "epsilon=0.25 moments=1 clamped=1"
func.func @clamped_with_splat_bias(%x: !x, %scale: tensor<1x4xf32>) -> !x {
  %bias = arith.constant dense<0.5> : tensor<1x4xf32>
  %mean = qfuse.reduce mean %x axes [1] : (!x) -> !r
  %0 = call @variance(%x, %mean) : (!x, !r) -> !r
  %1 = qfuse.clamp %0 : (!r) -> !r
  %2 = call @normalize(%x, %1) : (!x, !r) -> !x
  %3 = qfuse.mul %2, %scale : (!x, tensor<1x4xf32>) -> !x
  %4 = qfuse.add %3, %bias : (!x, tensor<1x4xf32>) -> !x
  return %4 : !x
}

// CHECK-LABEL: @another_mean
// CHECK-NOT: qfuse.moment_norm
func.func @another_mean(%x: !x, %mean: !r) -> !x {
  %0 = call @variance(%x, %mean) : (!x, !r) -> !r
  %1 = call @normalize(%x, %0) : (!x, !r) -> !x
  return %1 : !x
}

!c = tensor<1x4xf32>
// CHECK-LABEL: @over_columns
// CHECK-NOT: qfuse.moment_norm
func.func @over_columns(%x: !x) -> !x {
  %epsilon = arith.constant dense<0.25> : !s
  %mean = qfuse.reduce mean %x axes [0] : (!x) -> !c
  %0 = qfuse.mul %x, %x : (!x, !x) -> !x
  %1 = qfuse.reduce mean %0 axes [0] : (!x) -> !c
  %2 = qfuse.mul %mean, %mean : (!c, !c) -> !c
  %3 = qfuse.sub %1, %2 : (!c, !c) -> !c
  %4 = qfuse.add %3, %epsilon : (!c, !s) -> !c
  %5 = qfuse.sqrt %4 : (!c) -> !c
  %6 = qfuse.sub %x, %mean : (!x, !c) -> !x
  %7 = qfuse.div %6, %5 : (!x, !c) -> !x
  // INVALID: 'qfuse.moment_norm' op needs an input of rank 1 or more
// BAD %8 = qfuse.moment_norm %epsilon epsilon 1.0 : (!s) -> !s
  return %7 : !x
}
