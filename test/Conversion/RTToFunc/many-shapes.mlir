// RUN: qfuse-opt %s --qfuse-to-runtime | FileCheck %s

// With many shapes, call sites share an adapter through dynamic types.
// CHECK-COUNT-17: call @qfuse_softmax.0({{.*}}) : (!llvm.ptr, !llvm.ptr, memref<?xf32>, memref<?xf32>) -> ()
// CHECK-NOT: @qfuse_softmax.1
func.func @f2(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
func.func @f3(%x: tensor<3xf32>) -> tensor<3xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<3xf32>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}
func.func @f4(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
func.func @f5(%x: tensor<5xf32>) -> tensor<5xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<5xf32>) -> tensor<5xf32>
  return %0 : tensor<5xf32>
}
func.func @f6(%x: tensor<6xf32>) -> tensor<6xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<6xf32>) -> tensor<6xf32>
  return %0 : tensor<6xf32>
}
func.func @f7(%x: tensor<7xf32>) -> tensor<7xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<7xf32>) -> tensor<7xf32>
  return %0 : tensor<7xf32>
}
func.func @f8(%x: tensor<8xf32>) -> tensor<8xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<8xf32>) -> tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @f9(%x: tensor<9xf32>) -> tensor<9xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<9xf32>) -> tensor<9xf32>
  return %0 : tensor<9xf32>
}
func.func @f10(%x: tensor<10xf32>) -> tensor<10xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<10xf32>) -> tensor<10xf32>
  return %0 : tensor<10xf32>
}
func.func @f11(%x: tensor<11xf32>) -> tensor<11xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<11xf32>) -> tensor<11xf32>
  return %0 : tensor<11xf32>
}
func.func @f12(%x: tensor<12xf32>) -> tensor<12xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<12xf32>) -> tensor<12xf32>
  return %0 : tensor<12xf32>
}
func.func @f13(%x: tensor<13xf32>) -> tensor<13xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<13xf32>) -> tensor<13xf32>
  return %0 : tensor<13xf32>
}
func.func @f14(%x: tensor<14xf32>) -> tensor<14xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<14xf32>) -> tensor<14xf32>
  return %0 : tensor<14xf32>
}
func.func @f15(%x: tensor<15xf32>) -> tensor<15xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<15xf32>) -> tensor<15xf32>
  return %0 : tensor<15xf32>
}
func.func @f16(%x: tensor<16xf32>) -> tensor<16xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<16xf32>) -> tensor<16xf32>
  return %0 : tensor<16xf32>
}
func.func @f17(%x: tensor<17xf32>) -> tensor<17xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<17xf32>) -> tensor<17xf32>
  return %0 : tensor<17xf32>
}
func.func @f18(%x: tensor<18xf32>) -> tensor<18xf32> {
  %0 = qfuse.softmax %x axis 0 : (tensor<18xf32>) -> tensor<18xf32>
  return %0 : tensor<18xf32>
}
