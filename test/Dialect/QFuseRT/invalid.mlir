// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{'a b' is not the name of a kernel}}
func.func private @name(!qfuse_rt.plan<"a b">)

// -----

func.func @shape(%x: tensor<8xf32>) {
  // expected-error @+1 {{has a result whose shape differs from its sizes}}
  %0 = qfuse_rt.view %x offset [0] sizes [2, 4] dense : tensor<8xf32> to tensor<4x2xf32>
  return
}

// -----

func.func @strides(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected 2 stride values, got 1}}
  %0 = qfuse_rt.view %x offset [0] sizes [2, 4] strides [1] : tensor<8xf32> to tensor<2x4xf32>
  return
}

// -----

func.func @repeats(%x: tensor<1xf32>) {
  // expected-error @+1 {{has a stride of 0, so it must say 'repeats'}}
  %0 = qfuse_rt.view %x offset [0] sizes [2] strides [0] : tensor<1xf32> to tensor<2xf32>
  return
}

// -----

func.func @negative(%p: !qfuse_rt.plan<"copy">, %x: tensor<8xf32>) {
  // expected-error @+1 {{has a negative size}}
  %0 = qfuse_rt.invoke %p : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) offset [0] sizes [-2] dense -> tensor<8xf32>
  return
}

// -----

func.func @arity(%p: !qfuse_rt.plan<"copy">, %x: tensor<8xf32>) {
  // expected-error @+1 {{has an arity that does not add up to its 1 inputs}}
  %0 = qfuse_rt.invoke %p : !qfuse_rt.plan<"copy"> arity [1, 1] ins(%x : tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @mixed(%p: !qfuse_rt.plan<"copy">, %x: tensor<8xf32>, %y: memref<8xf32>) {
  // expected-error @+1 {{mixes tensors and buffers}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"copy"> arity [1] ins(%x : tensor<8xf32>) outs(%y : memref<8xf32>)
  return
}

// -----

func.func @window(%p: !qfuse_rt.plan<"copy">, %y: memref<8xf32>) {
  // expected-error @+1 {{takes a window only on tensors}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"copy"> arity [1] ins(%y : memref<8xf32>) outs(%y : memref<8xf32>) offset [0] sizes [2] dense
  return
}

// -----

func.func @too_few(%p: !qfuse_rt.plan<"matmul">, %x: memref<8xf32>) {
  // expected-error @+1 {{has an arity of length 2, but the kernel is matmul(lhs, rhs, bias?, residual? -> out)}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"matmul"> arity [1, 1] ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%x : memref<8xf32>)
  return
}

// -----

func.func @missing(%p: !qfuse_rt.plan<"matmul">, %x: memref<8xf32>) {
  // expected-error @+1 {{passes 0 tensors as 'rhs'}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"matmul"> arity [1, 0, 1, 0] ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%x : memref<8xf32>)
  return
}

// -----

func.func @array(%p: !qfuse_rt.plan<"matmul">, %x: memref<8xf32>) {
  // expected-error @+1 {{passes 2 tensors as 'bias'}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"matmul"> arity [1, 1, 2, 0] ins(%x, %x, %x, %x : memref<8xf32>, memref<8xf32>, memref<8xf32>, memref<8xf32>) outs(%x : memref<8xf32>)
  return
}

// -----

func.func @outputs(%p: !qfuse_rt.plan<"matmul">, %x: memref<8xf32>) {
  // expected-error @+1 {{has 2 outputs}}
  qfuse_rt.invoke %p : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0] ins(%x, %x : memref<8xf32>, memref<8xf32>) outs(%x, %x : memref<8xf32>, memref<8xf32>)
  return
}
