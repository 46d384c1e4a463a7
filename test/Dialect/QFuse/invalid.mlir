// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<3xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{cannot broadcast extents 3 and 4 on axis 0}}
  %0 = qfuse.add %a, %b : (tensor<3xf32>, tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{needs operands of rank 2 or 0}}
  %0 = qfuse.add %a, %b : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{but its operands imply 'tensor<4xi8>'}}
  %0 = qfuse.cast %a : (tensor<4xf32>) -> tensor<5xi8>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs low <= high}}
  %0 = qfuse.clamp %a low 2.0 high 1.0 : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{turns 6 elements into 4}}
  %0 = qfuse.reshape %a to [4] : (tensor<2x3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{has a negative extent}}
  %0 = qfuse.reshape %a to [-1] : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{has more elements than 64 bits can count}}
  %0 = qfuse.broadcast %a to [4294967296, 4294967296] : (tensor<f32>) -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot broadcast extent 2 to 4}}
  %0 = qfuse.broadcast %a to [4] : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<i64>) {
  // expected-error @+1 {{needs at least two extents}}
  %0 = qfuse.causal_mask %a to [4] : (tensor<i64>) -> tensor<4xi1>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of 2 axes}}
  %0 = qfuse.transpose %a [0, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<i64>) {
  // expected-error @+1 {{has axis 1, but the rank is 1}}
  %0 = qfuse.gather %a, %b axis 1 : (tensor<2xf32>, tensor<i64>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs strictly increasing axes}}
  %0 = qfuse.reduce sum %a axes [1, 0] : (tensor<2x2xf32>) -> tensor<1x1xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi1>) {
  // expected-error @+1 {{reduces booleans only by max and min}}
  %0 = qfuse.reduce sum %a axes [0] : (tensor<2xi1>) -> tensor<1xi1>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2x2xf32>) {
  // expected-error @+1 {{needs an lhs of rank 2 or more}}
  %0 = qfuse.matmul %a, %b : (tensor<2xf32>, tensor<2x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<2x2xf32>) {
  // expected-error @+1 {{multiplies 3 columns by 2 rows}}
  %0 = qfuse.matmul %a, %b : (tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x2xf32>, %b: tensor<?x2x1xf32>) {
  // expected-error @+1 {{with static extents}}
  %0 = qfuse.conv %a, %b strides [1] dilations [1] padding [0, 0] : (tensor<1x4x2xf32>, tensor<?x2x1xf32>) -> tensor<1x4x?xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x2xf32>, %b: tensor<2x2x1xf32>) {
  // expected-error @+1 {{needs 1 strides from 1}}
  %0 = qfuse.conv %a, %b strides [0] dilations [1] padding [0, 0] : (tensor<1x4x2xf32>, tensor<2x2x1xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x2xf32>, %b: tensor<3x1x1xf32>) {
  // expected-error @+1 {{cannot split 3 outputs into 2 groups}}
  %0 = qfuse.conv %a, %b strides [1] dilations [1] padding [0, 0] groups 2 : (tensor<1x4x2xf32>, tensor<3x1x1xf32>) -> tensor<1x4x3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x2xf32>, %b: tensor<2x3x1xf32>) {
  // expected-error @+1 {{has weights for 3 channels, but the input has 2}}
  %0 = qfuse.fused_conv %a, %b strides [1] dilations [1] padding [0, 0] : (tensor<1x4x2xf32>, tensor<2x3x1xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%a: tensor<4x2xf32>) {
  // expected-error @+1 {{needs an input of rank 3 to 5}}
  %0 = qfuse.pool max %a window [] strides [] dilations [] padding [] : (tensor<4x2xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @f(%a: tensor<1x4x2xi8>) {
  // expected-error @+1 {{averages only floats}}
  %0 = qfuse.pool average %a window [1] strides [1] dilations [1] padding [0, 0] : (tensor<1x4x2xi8>) -> tensor<1x4x2xi8>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 2 elements in its scale, but got 3}}
  %0 = qfuse.batch_norm %a, %b, %a, %a, %a axis 0 epsilon 0.1 : (tensor<2xf32>, tensor<3xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 2 elements in its variance, but got 3}}
  %0 = qfuse.bn_relu %a, %a, %a, %a, %b axis 0 epsilon 0.1 : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{has axis 2, but the rank is 1}}
  %0 = qfuse.softmax %a axis 2 : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xi8>) {
  // expected-error @+1 {{needs 2 elements in its zero point, but got 3}}
  %0 = qfuse.quantize %a, %a, %b : (tensor<2xf32>, tensor<2xf32>, tensor<3xi8>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%a: tensor<2xi8>, %b: tensor<2xf32>) {
  // expected-error @+1 {{has axis 1, but the rank is 1}}
  %0 = qfuse.dequantize %a, %b, %a axis 1 : (tensor<2xi8>, tensor<2xf32>, tensor<2xi8>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<i8>) {
  // expected-error @+1 {{needs a permutation of 1 axes}}
  %0 = qfuse.quantize_transpose %a, %a, %b permutation [1] : (tensor<2xf32>, tensor<2xf32>, tensor<i8>) -> tensor<2xi8>
  return
}

// -----

func.func @f(%a: tensor<2xi8>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 2 elements in its scale, but got 3}}
  %0 = qfuse.transpose_dequantize %a, %b, %a permutation [0] : (tensor<2xi8>, tensor<3xf32>, tensor<2xi8>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{in a 'keep' step}}
  %0 = qfuse.masked_softmax %a axis 0 [keep %a else 0.0] : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{in a 'round' step}}
  %0 = qfuse.masked_softmax %a axis 0 [round %b from 1.0] : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{in a 'causal' step}}
  %0 = qfuse.attention %a, %a, %a [causal %b else 0.0] : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>, tensor<i32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<1x2x2xf32>) {
  // expected-error @+1 {{of one rank, 2 or more}}
  %0 = qfuse.attention %a, %b, %a [] : (tensor<2x2xf32>, tensor<1x2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2x3xf32>) {
  // expected-error @+1 {{has queries of size 2 and keys of size 3}}
  %0 = qfuse.attention %a, %b, %a [] : (tensor<2x2xf32>, tensor<2x3xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<3x2xf32>) {
  // expected-error @+1 {{has 2 keys and 3 values}}
  %0 = qfuse.attention %a, %a, %b [] : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<4x2x2xf32>, %b: tensor<3x2x2xf32>) {
  // expected-error @+1 {{cannot broadcast extents 4 and 3 on axis 0}}
  %0 = qfuse.attention %a, %b, %b [] : (tensor<4x2x2xf32>, tensor<3x2x2xf32>, tensor<3x2x2xf32>) -> tensor<4x2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs a residual of rank 2}}
  %0 = qfuse.fused_matmul %a, %a residual %b : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 2 elements in its bias, but got 3}}
  %0 = qfuse.fused_matmul %a, %a bias %b : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{needs an input of rank 1 or more}}
  %0 = qfuse.layer_norm %a epsilon 0.1 : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs 2 elements in its bias, but got 3}}
  %0 = qfuse.layer_norm %a bias %b epsilon 0.1 : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{a body that takes an element of each}}
  %0 = qfuse.map %a : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: i32):
    %c = arith.constant 1.0 : f32
    qfuse.yield %c : f32
  }
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{must yield an element of its result}}
  %0 = qfuse.map %a : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: f32):
    %c = arith.constant 1 : i32
    qfuse.yield %c : i32
  }
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{has a body with side effects}}
  %0 = qfuse.map %a : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%x: f32):
    vector.print %x : f32
    qfuse.yield %x : f32
  }
  return
}
