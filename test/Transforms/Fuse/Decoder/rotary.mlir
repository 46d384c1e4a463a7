// RUN: qfuse-opt %s --qfuse-fuse | FileCheck %s
// RUN: qfuse-opt %s --qfuse-fuse=report=- -o /dev/null | FileCheck %s --check-prefix=MISS

!x = tensor<?x8xf32>
!half = tensor<?x4xf32>
!pairs = tensor<?x4x1xf32>

// CHECK-LABEL: @halves
// CHECK-NEXT: qfuse.rotary %arg0, %arg1, %arg2 :
// CHECK-NEXT: return
func.func @halves(%x: !x, %cos: !x, %sin: !x) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %join = tensor.concat dim(1) %minus, %a : (!half, !half) -> !x
  %straight = qfuse.mul %x, %cos : (!x, !x) -> !x
  %turned = qfuse.mul %join, %sin : (!x, !x) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @neighbours
// CHECK-NEXT: qfuse.rotary %arg0, %arg1, %arg2 interleaved :
// CHECK-NEXT: return
func.func @neighbours(%x: !x, %cos: !x, %sin: !x) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 2] : !x to !half
  %b = tensor.extract_slice %x[0, 1] [%n, 4] [1, 2] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %0 = qfuse.reshape %minus to [%n, 4, 1] : (!half) -> !pairs
  %1 = qfuse.reshape %a to [%n, 4, 1] : (!half) -> !pairs
  %2 = tensor.concat dim(2) %0, %1 : (!pairs, !pairs) -> tensor<?x4x2xf32>
  %join = qfuse.reshape %2 to [%n, 8] : (tensor<?x4x2xf32>) -> !x
  %straight = qfuse.mul %x, %cos : (!x, !x) -> !x
  %turned = qfuse.mul %join, %sin : (!x, !x) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @pairs
// CHECK-NEXT: qfuse.rotary %arg0, %arg1, %arg2 per_pair :
// CHECK-NEXT: return
func.func @pairs(%x: !x, %cos: !half, %sin: !half) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %0 = qfuse.mul %a, %cos : (!half, !half) -> !half
  %1 = qfuse.mul %b, %sin : (!half, !half) -> !half
  %2 = qfuse.mul %a, %sin : (!half, !half) -> !half
  %3 = qfuse.mul %b, %cos : (!half, !half) -> !half
  %first = qfuse.sub %0, %1 : (!half, !half) -> !half
  %second = qfuse.add %2, %3 : (!half, !half) -> !half
  %y = tensor.concat dim(1) %first, %second : (!half, !half) -> !x
  return %y : !x
}

// CHECK-LABEL: @swapped
// CHECK-NOT: qfuse.rotary
func.func @swapped(%x: !x, %cos: !x, %sin: !x) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %join = tensor.concat dim(1) %minus, %a : (!half, !half) -> !x
  %straight = qfuse.mul %x, %cos : (!x, !x) -> !x
  %turned = qfuse.mul %join, %sin : (!x, !x) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @two_angles
// CHECK-NOT: qfuse.rotary
func.func @two_angles(%x: !x, %cos: !half, %sin: !half) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %0 = qfuse.mul %a, %cos : (!half, !half) -> !half
  %1 = qfuse.mul %b, %sin : (!half, !half) -> !half
  %2 = qfuse.mul %a, %cos : (!half, !half) -> !half
  %3 = qfuse.mul %b, %cos : (!half, !half) -> !half
  %first = qfuse.sub %0, %1 : (!half, !half) -> !half
  %second = qfuse.add %2, %3 : (!half, !half) -> !half
  %y = tensor.concat dim(1) %first, %second : (!half, !half) -> !x
  return %y : !x
}

// CHECK-LABEL: @unknown_width
// CHECK-NOT: qfuse.rotary
// MISS-DAG: a table of the rotation is a tensor<?x?xf32>, whose last extent is not known to be 8
func.func @unknown_width(%x: !x, %cos: tensor<?x?xf32>, %sin: tensor<?x?xf32>) -> (!x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %join = tensor.concat dim(1) %minus, %a : (!half, !half) -> !x
  %straight = qfuse.mul %x, %cos : (!x, tensor<?x?xf32>) -> !x
  %turned = qfuse.mul %join, %sin : (!x, tensor<?x?xf32>) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y : !x
}

// CHECK-LABEL: @straight_is_used
// CHECK-NOT: qfuse.rotary
// MISS-DAG: the product with the cosine is also an output
func.func @straight_is_used(%x: !x, %cos: !x, %sin: !x) -> (!x, !x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %join = tensor.concat dim(1) %minus, %a : (!half, !half) -> !x
  %straight = qfuse.mul %x, %cos : (!x, !x) -> !x
  %turned = qfuse.mul %join, %sin : (!x, !x) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y, %straight : !x, !x
}

// CHECK-LABEL: @turned_is_used
// CHECK-NOT: qfuse.rotary
// MISS-DAG: the product with the sine is also an output
func.func @turned_is_used(%x: !x, %cos: !x, %sin: !x) -> (!x, !x) {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : !x
  %a = tensor.extract_slice %x[0, 0] [%n, 4] [1, 1] : !x to !half
  %b = tensor.extract_slice %x[0, 4] [%n, 4] [1, 1] : !x to !half
  %minus = qfuse.neg %b : (!half) -> !half
  %join = tensor.concat dim(1) %minus, %a : (!half, !half) -> !x
  %straight = qfuse.mul %x, %cos : (!x, !x) -> !x
  %turned = qfuse.mul %join, %sin : (!x, !x) -> !x
  %y = qfuse.add %straight, %turned : (!x, !x) -> !x
  return %y, %turned : !x, !x
}

// CHECK-LABEL: @rest
// CHECK-NEXT: qfuse.rotary %arg0, %arg1, %arg1 :
// CHECK-NEXT: return
func.func @rest(%x: tensor<3x8xf32>, %table: tensor<3x4xf32>) -> tensor<3x8xf32> {
  %a = tensor.extract_slice %x[0, 0] [3, 4] [1, 1] : tensor<3x8xf32> to tensor<3x4xf32>
  %b = tensor.extract_slice %x[0, 4] [3, 4] [1, 1] : tensor<3x8xf32> to tensor<3x4xf32>
  %0 = qfuse.rotary %a, %table, %table : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %1 = tensor.concat dim(1) %0, %b : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x8xf32>
  return %1 : tensor<3x8xf32>
}

// MISS-DAG: the rotated part is also an output
func.func @part_is_used(%x: tensor<3x8xf32>, %table: tensor<3x4xf32>) -> (tensor<3x8xf32>, tensor<3x4xf32>) {
  %a = tensor.extract_slice %x[0, 0] [3, 4] [1, 1] : tensor<3x8xf32> to tensor<3x4xf32>
  %b = tensor.extract_slice %x[0, 4] [3, 4] [1, 1] : tensor<3x8xf32> to tensor<3x4xf32>
  %0 = qfuse.rotary %a, %table, %table : (tensor<3x4xf32>, tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x4xf32>
  %1 = tensor.concat dim(1) %0, %b : (tensor<3x4xf32>, tensor<3x4xf32>) -> tensor<3x8xf32>
  return %1, %0 : tensor<3x8xf32>, tensor<3x4xf32>
}
