// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<2x5x8xf32>, %b: tensor<2x1x4xf32>, %c: tensor<2xi64>) {
  // expected-error @+1 {{needs operands that agree in shape}}
  %0 = qfuse.append %a, %b at %c axis 1
      : (tensor<2x5x8xf32>, tensor<2x1x4xf32>, tensor<2xi64>) -> tensor<2x5x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x5xf32>, %b: tensor<2xi64>) {
  // expected-error @+1 {{cannot append along the batch axis}}
  %0 = qfuse.append %a, %a at %b axis 0
      : (tensor<2x5xf32>, tensor<2x5xf32>, tensor<2xi64>) -> tensor<2x5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x5xf32>, %b: tensor<3xi64>) {
  // expected-error @+1 {{starts}}
  %0 = qfuse.append %a, %a at %b axis 1
      : (tensor<2x5xf32>, tensor<2x5xf32>, tensor<3xi64>) -> tensor<2x5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<2x3x5x8xf32>, %c: tensor<2xi64>) {
  // expected-error @+1 {{divides a static count of query heads}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c scale 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x3x5x8xf32>, tensor<2x3x5x8xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<3x2x5x8xf32>, %c: tensor<2xi64>) {
  // expected-error @+1 {{of one batch size}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c scale 1.0
      : (tensor<2x4x3x8xf32>, tensor<3x2x5x8xf32>, tensor<3x2x5x8xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<2x2x5x8xf32>, %c: tensor<3xi64>) {
  // expected-error @+1 {{offsets}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c scale 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<3xi64>, tensor<3xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<2x2x5x8xf32>, %c: tensor<2xi64>) {
  // expected-error @+1 {{needs a positive, finite softcap}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c scale 1.0 softcap 0.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<2xi64>, tensor<2xi64>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<2x2x5x8xf32>, %c: tensor<2xi64>, %d: tensor<1x1x3x4xf32>) {
  // expected-error @+1 {{needs a bias that broadcasts}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c bias %d scale 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<2xi64>, tensor<2xi64>, tensor<1x1x3x4xf32>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<2x4x3x8xf32>, %b: tensor<2x2x5x8xf32>, %c: tensor<2xi64>, %d: tensor<4xf16>) {
  // expected-error @+1 {{of the query's type}}
  %0 = qfuse.cached_attention %a, %b, %b offsets %c lengths %c sinks %d scale 1.0
      : (tensor<2x4x3x8xf32>, tensor<2x2x5x8xf32>, tensor<2x2x5x8xf32>, tensor<2xi64>, tensor<2xi64>, tensor<4xf16>) -> tensor<2x4x3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<3x8xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{needs operands of one rank}}
  %0 = qfuse.rotary %a, %b, %b
      : (tensor<3x8xf32>, tensor<f32>, tensor<f32>) -> tensor<3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<3x8xf32>, %b: tensor<3x?xf32>) {
  // expected-error @+1 {{needs static last extents}}
  %0 = qfuse.rotary %a, %b, %b
      : (tensor<3x8xf32>, tensor<3x?xf32>, tensor<3x?xf32>) -> tensor<3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<3x8xf32>, %b: tensor<3x5xf32>) {
  // expected-error @+1 {{an even number of elements, at most 8}}
  %0 = qfuse.rotary %a, %b, %b per_pair
      : (tensor<3x8xf32>, tensor<3x5xf32>, tensor<3x5xf32>) -> tensor<3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<3x8xf32>, %b: tensor<1x8xf32>) {
  // expected-error @+1 {{needs operands that agree in shape}}
  %0 = qfuse.gated %a, %b activation <silu>
      : (tensor<3x8xf32>, tensor<1x8xf32>) -> tensor<3x8xf32>
  return
}

// -----

func.func @f(%a: tensor<3x8xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{scale}}
  %0 = qfuse.residual_norm %a, %a scale %b epsilon 0.0
      : (tensor<3x8xf32>, tensor<3x8xf32>, tensor<4xf32>) -> tensor<2x3x8xf32>
  return
}
