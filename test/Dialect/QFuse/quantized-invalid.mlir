// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

func.func @zero_point_type(%x: tensor<2x4xui8>, %w: tensor<4x3xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{has a zero point of another type than 'tensor<2x4xui8>'}}
  %0 = qfuse.quantized_matmul %x zero %z, %w zero %z
      : (tensor<2x4xui8>, tensor<i8>, tensor<4x3xi8>, tensor<i8>) -> tensor<2x3xi32>
  return
}

// -----

func.func @depth(%x: tensor<2x5xi8>, %w: tensor<4x3xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{multiplies 5 columns by 4 rows}}
  %0 = qfuse.quantized_matmul %x zero %z, %w zero %z
      : (tensor<2x5xi8>, tensor<i8>, tensor<4x3xi8>, tensor<i8>) -> tensor<2x3xi32>
  return
}

// -----

func.func @epilogue_without_scales(%x: tensor<4x4xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{needs scales for an epilogue on floats}}
  %0 = qfuse.quantized_matmul %x zero %z, %x zero %z activation <relu>
      : (tensor<4x4xi8>, tensor<i8>, tensor<4x4xi8>, tensor<i8>) -> tensor<4x4xi32>
  return
}

// -----

func.func @one_scale(%x: tensor<4x4xi8>, %z: tensor<i8>, %s: tensor<f32>) {
  // expected-error @+1 {{needs both scales, or neither}}
  %0 = "qfuse.quantized_matmul"(%x, %z, %x, %z, %s)
      <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0>}>
      : (tensor<4x4xi8>, tensor<i8>, tensor<4x4xi8>, tensor<i8>, tensor<f32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @bare_residual(%x: tensor<4x4xi8>, %z: tensor<i8>, %s: tensor<f32>) {
  // expected-error @+1 {{takes a residual's parameters for an 8-bit residual, and only for one}}
  %0 = qfuse.quantized_matmul %x zero %z, %x zero %z scales %s, %s residual %x
      : (tensor<4x4xi8>, tensor<i8>, tensor<4x4xi8>, tensor<i8>, tensor<f32>, tensor<f32>,
         tensor<4x4xi8>) -> tensor<4x4xf32>
  return
}

// -----

func.func @residual_rank(%x: tensor<4x4xi8>, %z: tensor<i8>, %s: tensor<f32>) {
  // expected-error @+1 {{needs a residual of rank 2}}
  %0 = qfuse.quantized_matmul %x zero %z, %x zero %z scales %s, %s residual %s
      : (tensor<4x4xi8>, tensor<i8>, tensor<4x4xi8>, tensor<i8>, tensor<f32>, tensor<f32>,
         tensor<f32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @zero_point_on_depth(%x: tensor<4x4xi8>, %d: tensor<1x4xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{needs lhs parameters of rank 0, or with one value for each row}}
  %0 = qfuse.quantized_matmul %x zero %d, %x zero %z
      : (tensor<4x4xi8>, tensor<1x4xi8>, tensor<4x4xi8>, tensor<i8>) -> tensor<4x4xi32>
  return
}

// -----

func.func @column_count(%x: tensor<4x4xi8>, %v: tensor<3xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{needs 4 elements in its rhs zero point, but got 3}}
  %0 = qfuse.quantized_matmul %x zero %z, %x zero %v
      : (tensor<4x4xi8>, tensor<i8>, tensor<4x4xi8>, tensor<3xi8>) -> tensor<4x4xi32>
  return
}

// -----

func.func @conv_rows(%x: tensor<1x4x1xi8>, %w: tensor<2x1x1xi8>, %z: tensor<i8>) {
  // expected-error @+1 {{needs input parameters of rank 0}}
  %0 = qfuse.quantized_conv %x zero %x, %w zero %z strides [1] dilations [1] padding [0, 0]
      : (tensor<1x4x1xi8>, tensor<1x4x1xi8>, tensor<2x1x1xi8>, tensor<i8>) -> tensor<1x4x2xi32>
  return
}

// -----

func.func @add_axis(%x: tensor<4xi8>, %v: tensor<3xf32>, %s: tensor<f32>, %z: tensor<i8>) {
  // expected-error @+1 {{needs 4 elements in its scale, but got 3}}
  %0 = qfuse.quantized_add %x scale %s zero %z, %x scale %v zero %z quantize %s zero %z
      : (tensor<4xi8>, tensor<f32>, tensor<i8>, tensor<4xi8>, tensor<3xf32>, tensor<i8>,
         tensor<f32>, tensor<i8>) -> tensor<4xi8>
  return
}

// -----

func.func @attention_roundings(%x: tensor<4x4xi8>, %s: tensor<f32>, %z: tensor<i8>) {
  // expected-error @+1 {{takes only 'round' steps on the probabilities}}
  %0 = qfuse.quantized_attention %x scale %s zero %z, %x scale %s zero %z, %x scale %s zero %z
      [] then [add %s] probabilities %s zero %z
      : (tensor<4x4xi8>, tensor<f32>, tensor<i8>, tensor<4x4xi8>, tensor<f32>, tensor<i8>,
         tensor<4x4xi8>, tensor<f32>, tensor<i8>, tensor<f32>, tensor<f32>, tensor<i8>)
      -> tensor<4x4xf32>
  return
}
