// RUN: qfuse-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{channels on axis 0}}
  %0 = qfuse.group_norm %x axis 0 epsilon 0.0
      : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{cannot divide 4 channels into 3 groups}}
  %0 = qfuse.group_norm %x axis 1 groups 3 epsilon 0.0
      : (tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4xf32>, %s: tensor<2x4xf32>) {
  // expected-error @+1 {{of the shape [samples, channels]}}
  %0 = qfuse.group_norm %x scale %s axis 1 epsilon 0.0
      : (tensor<1x4xf32>, tensor<2x4xf32>) -> tensor<1x4xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>) {
  // expected-error @+1 {{needs 1 functions}}
  %0 = qfuse.recurrent rnn forward %x, %r functions []
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>, %o: tensor<1x2xf32>) {
  // expected-error @+1 {{takes a bias only as gru_reset_after}}
  %0 = qfuse.recurrent rnn forward %x, %r bias %o functions [#qfuse.activation<tanh>]
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>, tensor<1x2xf32>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>, %o: tensor<1x1x2xf32>) {
  // expected-error @+1 {{takes a memory only as lstm}}
  %0 = qfuse.recurrent rnn forward %x, %r memory %o functions [#qfuse.activation<tanh>]
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>, tensor<1x1x2xf32>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>) {
  // expected-error @+1 {{has weights of type}}
  %0 = qfuse.recurrent rnn bidirectional %x, %r functions [#qfuse.activation<tanh>]
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x3xf32>, %r: tensor<1x2x2xf32>) {
  // expected-error @+1 {{has an input of type}}
  %0 = qfuse.recurrent rnn forward %x, %r functions [#qfuse.activation<tanh>]
      : (tensor<5x1x3xf32>, tensor<1x2x2xf32>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>, %o: tensor<1x1x2xf16>) {
  // expected-error @+1 {{has a hidden state of type}}
  %0 = qfuse.recurrent rnn forward %x, %r hidden %o functions [#qfuse.activation<tanh>]
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>, tensor<1x1x2xf16>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<5x1x2xf32>, %r: tensor<1x2x2xf32>, %o: tensor<2xi64>) {
  // expected-error @+1 {{has lengths of type}}
  %0 = qfuse.recurrent rnn forward %x, %r lengths %o functions [#qfuse.activation<tanh>]
      : (tensor<5x1x2xf32>, tensor<1x2x2xf32>, tensor<2xi64>) -> tensor<6x1x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x1x3xf32>, %n: index) {
  // expected-error @+1 {{needs 1 or 2 parts}}
  %0 = qfuse.dft %x to %n
      : (tensor<1x4x1x3xf32>) -> tensor<1x?x1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<4xf32>) {
  // expected-error @+1 {{axis 1}}
  %0 = qfuse.log_softmax %x axis 1 : (tensor<4xf32>) -> tensor<4xf32>
  return
}
