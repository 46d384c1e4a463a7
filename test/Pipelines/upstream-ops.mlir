// Upstream's ops and control flow, around kernels and without them.
// RUN: qfuse-run %s --threads 1 --input 0="[[1,2,3],[4,5,6]]" \
// RUN:   --entry grow,update_rows,blocks,pad,pack,bits,call_in_body,empty_but_long,half | FileCheck %s

!t = tensor<?x3xf32>

// CHECK-LABEL: @grow
// CHECK-NEXT: 0: i64 8
func.func @grow(%x: !t) -> index {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %0 = scf.while (%rows = %x) : (!t) -> !t {
    %n = tensor.dim %rows, %c0 : !t
    %short = arith.cmpi slt, %n, %c5 : index
    scf.condition(%short) %rows : !t
  } do {
  ^bb0(%rows: !t):
    %1 = tensor.concat dim(0) %rows, %rows : (!t, !t) -> !t
    scf.yield %1 : !t
  }
  %n = tensor.dim %0, %c0 : !t
  return %n : index
}

// CHECK-LABEL: @update_rows
// CHECK-NEXT: 0: 2x3xf32 {{\[}}[2, 3, 1], [5, 6, 4]]
// CHECK-NEXT: 1: 2x3xf32 {{\[}}[1, 2, 3], [4, 5, 6]]
func.func @update_rows(%x: !t) -> (!t, !t) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rotate = arith.constant dense<[[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]> : tensor<3x3xf32>
  %n = tensor.dim %x, %c0 : !t
  %0 = scf.for %i = %c0 to %n step %c1 iter_args(%all = %x) -> !t {
    %row = tensor.extract_slice %all[%i, 0] [1, 3] [1, 1] : !t to tensor<1x3xf32>
    %1 = qfuse.matmul %row, %rotate : (tensor<1x3xf32>, tensor<3x3xf32>) -> tensor<1x3xf32>
    %2 = tensor.insert_slice %1 into %all[%i, 0] [1, 3] [1, 1] : tensor<1x3xf32> into !t
    scf.yield %2 : !t
  }
  return %0, %x : !t, !t
}

// CHECK-LABEL: @blocks
// CHECK-NEXT: 0: 2x3xf32 {{\[}}[-1, -2, -3], [-4, -5, -6]]
func.func @blocks(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !t
  %some = arith.cmpi ne, %n, %c0 : index
  %0 = qfuse.neg %x : (!t) -> !t
  cf.cond_br %some, ^exit(%0 : !t), ^exit(%x : !t)
^exit(%result: !t):
  return %result : !t
}

// CHECK-LABEL: @pad
// CHECK-NEXT: 0: 2x5xf32 {{\[}}[0, 1, 2, 3, 4], [0, 4, 5, 6, 4]]
func.func @pad(%x: !t) -> tensor<?x5xf32> {
  %0 = tensor.pad %x low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %1 = arith.index_cast %j : index to i32
    %2 = arith.sitofp %1 : i32 to f32
    tensor.yield %2 : f32
  } : !t to tensor<?x5xf32>
  return %0 : tensor<?x5xf32>
}

// CHECK-LABEL: @pack
// CHECK-NEXT: 0: 2x2x2xf32 {{\[\[}}[1, 2], [3, 9]], {{\[}}[4, 5], [6, 9]]]
func.func @pack(%x: !t) -> tensor<2x2x2xf32> {
  %nine = arith.constant 9.0 : f32
  %0 = tensor.cast %x : !t to tensor<2x3xf32>
  %e = tensor.empty() : tensor<2x2x2xf32>
  %1 = linalg.pack %0 padding_value(%nine : f32) inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<2x3xf32> -> tensor<2x2x2xf32>
  return %1 : tensor<2x2x2xf32>
}

// CHECK-LABEL: @bits
// CHECK-NEXT: 0: 2x3xi32 {{\[}}[1065353216, 1073741824,
func.func @bits(%x: !t) -> tensor<?x3xi32> {
  %0 = tensor.bitcast %x : !t to tensor<?x3xi32>
  return %0 : tensor<?x3xi32>
}

func.func private @real_part_of_square(%a: f32) -> f32 {
  %one = arith.constant 1.0 : f32
  %0 = complex.create %a, %one : complex<f32>
  %1 = complex.mul %0, %0 : complex<f32>
  %2 = complex.re %1 : complex<f32>
  return %2 : f32
}

// CHECK-LABEL: @call_in_body
// CHECK-NEXT: 0: 2x3xf32 {{\[}}[0, 3, 8], [15, 24, 35]]
func.func @call_in_body(%x: !t) -> !t {
  %0 = linalg.map ins(%x : !t) outs(%x : !t) (%a: f32, %out: f32) {
    %1 = func.call @real_part_of_square(%a) : (f32) -> f32
    linalg.yield %1 : f32
  }
  return %0 : !t
}

// No loop walks the long axis of an empty tensor.
// CHECK-LABEL: @empty_but_long
// CHECK-NEXT: 0: 1x1xf32 {{\[}}[0]]
func.func @empty_but_long(%x: !t) -> tensor<1x1xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %long = arith.constant 0x100000000000000 : index
  %one = arith.constant 1.0 : f32
  %n = tensor.dim %x, %c0 : !t
  %none = arith.subi %n, %c2 : index
  %0 = tensor.splat %one[%long, %none] : tensor<?x?xf32>
  %1 = qfuse.exp %0 : (tensor<?x?xf32>) -> tensor<?x?xf32>
  %2 = qfuse.reduce sum %1 axes [0, 1] : (tensor<?x?xf32>) -> tensor<1x1xf32>
  return %2 : tensor<1x1xf32>
}

// CHECK-LABEL: @half
// CHECK-NEXT: 0: 2x2xf16 {{\[}}[14, 32], [32, 77]]
func.func @half(%x: !t) -> tensor<?x?xf16> {
  %0 = qfuse.cast %x : (!t) -> tensor<?x3xf16>
  %1 = qfuse.transpose %0 [1, 0] : (tensor<?x3xf16>) -> tensor<3x?xf16>
  %2 = qfuse.matmul %0, %1 : (tensor<?x3xf16>, tensor<3x?xf16>) -> tensor<?x?xf16>
  return %2 : tensor<?x?xf16>
}
