// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --qfuse-decompose | FileCheck %s --check-prefix=PARTS
// RUN: qfuse-opt %s --convert-qfuse-to-rt | FileCheck %s --check-prefix=CALLS
// RUN: qfuse-opt %s --qfuse-to-linalg | FileCheck %s --check-prefix=LINALG --implicit-check-not=qfuse.

// CHECK: qfuse.group_norm %arg0 scale %arg1 bias %arg1 activation <relu> axis 2 groups 4 epsilon 5.0{{0*}}e-01
// PARTS-LABEL: @group_norm
// PARTS: qfuse.reshape %arg0 to [%{{.*}}, %{{.*}}, 4, 2]
// PARTS-COUNT-2: qfuse.reduce mean %{{.*}} axes [1, 3]
// PARTS: qfuse.clamp
// CALLS: "axis=2 groups=4 epsilon=0.5 activation=relu" at "{{.*}}" : !qfuse_rt.plan<"group_norm">
func.func @group_norm(%x: tensor<?x?x8xf32>, %v: tensor<?x8xf32>) -> tensor<?x?x8xf32> {
  %0 = qfuse.group_norm %x scale %v bias %v activation <relu> axis 2 groups 4 epsilon 0.5
      : (tensor<?x?x8xf32>, tensor<?x8xf32>, tensor<?x8xf32>) -> tensor<?x?x8xf32>
  return %0 : tensor<?x?x8xf32>
}

// CHECK: qfuse.recurrent lstm bidirectional %arg0, %arg1 memory %arg2 lengths %arg3 functions [#qfuse.activation<sigmoid>,
// PARTS-LABEL: @recurrent
// PARTS: scf.for
// PARTS-COUNT-4: qfuse.matmul
// PARTS: scf.for
// CALLS: "cell=lstm order=bidirectional gate_activation=sigmoid candidate_activation=tanh memory_activation=leaky_relu,0.5"
// CALLS: arity [1, 1, 0, 0, 1, 1] {{.*}} -> tensor<7x?x2x3xf32>
func.func @recurrent(%x: tensor<5x?x24xf32>, %r: tensor<2x12x3xf32>, %c: tensor<2x?x3xf32>, %n: tensor<?xi64>)
    -> tensor<7x?x2x3xf32> {
  %0 = qfuse.recurrent lstm bidirectional %x, %r memory %c lengths %n
      functions [#qfuse.activation<sigmoid>, #qfuse.activation<tanh>, #qfuse.activation<leaky_relu, 0.5>]
      : (tensor<5x?x24xf32>, tensor<2x12x3xf32>, tensor<2x?x3xf32>, tensor<?xi64>) -> tensor<7x?x2x3xf32>
  return %0 : tensor<7x?x2x3xf32>
}

// CHECK: qfuse.dft %arg0 to %arg1 inverse real
// CALLS: "inverse=1 real=1" at "{{.*}}" : !qfuse_rt.plan<"dft">
// LINALG-LABEL: @dft
// LINALG: "parallel", "reduction", "reduction"]
// LINALG: math.cos
func.func @dft(%x: tensor<?x9x1x2xf64>, %n: index) -> tensor<?x?x1x1xf64> {
  %0 = qfuse.dft %x to %n inverse real : (tensor<?x9x1x2xf64>) -> tensor<?x?x1x1xf64>
  return %0 : tensor<?x?x1x1xf64>
}

// CHECK: qfuse.log_softmax %arg0 axis 1
// PARTS-LABEL: @log_softmax
// PARTS: qfuse.reduce max
// PARTS: math.log1p
// CALLS: plan<"log_softmax"> arity
// CALLS-NOT: plan<"log_softmax">
func.func @log_softmax(%x: tensor<?x8xf32>) -> tensor<?x8xf32> {
  %0 = qfuse.log_softmax %x axis 1 : (tensor<?x8xf32>) -> tensor<?x8xf32>
  %1 = qfuse.log_softmax %0 axis 0 : (tensor<?x8xf32>) -> tensor<?x8xf32>
  return %1 : tensor<?x8xf32>
}
