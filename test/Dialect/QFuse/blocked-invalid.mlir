// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

func.func @bits(%d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{has no format of 3 bits}}
  %0 = qfuse.blocked_dequantize %d scales %s bits 3 block 32 depth 64
      : (tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<6x64xf32>
  return
}

// -----

func.func @block(%d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs a block and a depth of 1 or more}}
  %0 = qfuse.blocked_dequantize %d scales %s bits 4 block 0 depth 64
      : (tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<6x64xf32>
  return
}

// -----

func.func @short_rows(%d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs data of rank 2, with 64 bytes in each row}}
  %0 = qfuse.blocked_dequantize %d scales %s bits 8 block 32 depth 64
      : (tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<6x64xf32>
  return
}

// -----

func.func @scales(%d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs scales and zero points of shape 6x4}}
  %0 = qfuse.blocked_dequantize %d scales %s bits 4 block 16 depth 64
      : (tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<6x64xf32>
  return
}

// -----

func.func @zero_point_type(%d: tensor<6x32xui8>, %s: tensor<6x2xf32>, %z: tensor<6x2xi8>) {
  // expected-error @+1 {{needs zero points of the type of the data or of the scales}}
  %0 = qfuse.blocked_dequantize %d scales %s zero %z bits 4 block 32 depth 64
      : (tensor<6x32xui8>, tensor<6x2xf32>, tensor<6x2xi8>) -> tensor<6x64xf32>
  return
}

// -----

func.func @count(%x: tensor<2x64xf32>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs scales for each of one or more matrices}}
  %0 = qfuse.blocked_matmul %x, %d, %d scales %s bits 4 block 32 depth 64
      : (tensor<2x64xf32>, tensor<6x32xui8>, tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<2x12xf32>
  return
}

// -----

func.func @types(%x: tensor<2x64xf16>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs floats of one type}}
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64
      : (tensor<2x64xf16>, tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<2x6xf16>
  return
}

// -----

func.func @depth(%x: tensor<2x60xf32>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs a left operand of rank 2 or more, with 64 columns}}
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64
      : (tensor<2x60xf32>, tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @gate(%x: tensor<2x64xf32>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>) {
  // expected-error @+1 {{needs two matrices of one size and no residual to be gated}}
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 gated
      : (tensor<2x64xf32>, tensor<6x32xui8>, tensor<6x2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @residual(%x: tensor<2x64xf32>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>, %e: tensor<2x5xf32>) {
  // expected-error @+1 {{needs a residual of rank 2 that broadcasts to 6 columns}}
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 residual %e
      : (tensor<2x64xf32>, tensor<6x32xui8>, tensor<6x2xf32>, tensor<2x5xf32>) -> tensor<2x6xf32>
  return
}

// -----

func.func @bias(%x: tensor<2x64xf32>, %d: tensor<6x32xui8>, %s: tensor<6x2xf32>, %e: tensor<5xf32>) {
  // expected-error @+1 {{bias}}
  %0 = qfuse.blocked_matmul %x, %d scales %s bits 4 block 32 depth 64 bias %e
      : (tensor<2x64xf32>, tensor<6x32xui8>, tensor<6x2xf32>, tensor<5xf32>) -> tensor<2x6xf32>
  return
}
