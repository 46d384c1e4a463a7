// RUN: qfuse-opt %s --split-input-file --verify-diagnostics | FileCheck %s
// RUN: qfuse-opt %s --split-input-file --verify-diagnostics --qfuse-decompose | FileCheck %s --check-prefix=PARTS
// RUN: qfuse-opt %s --split-input-file --verify-diagnostics --convert-qfuse-to-rt | FileCheck %s --check-prefix=CALL

// CHECK: qfuse.quantized_lookup %arg0, %arg1 : (tensor<?x8xi8>, tensor<256xui8>) -> tensor<?x8xui8>
// PARTS: %[[I:.*]] = qfuse.cast %arg0 {{.*}}tensor<?x8xi32>
// PARTS: qfuse.gather %arg1, %[[I]] axis 0
// CALL: qfuse_rt.plan{{.*}}quantized_lookup
func.func @lookup(%x: tensor<?x8xi8>, %table: tensor<256xui8>) -> tensor<?x8xui8> {
  %0 = qfuse.quantized_lookup %x, %table : (tensor<?x8xi8>, tensor<256xui8>) -> tensor<?x8xui8>
  return %0 : tensor<?x8xui8>
}

// -----

func.func @short_table(%x: tensor<8xi8>, %table: tensor<128xi8>) {
  // expected-error @+1 {{needs a table of 256 entries}}
  %0 = qfuse.quantized_lookup %x, %table : (tensor<8xi8>, tensor<128xi8>) -> tensor<8xi8>
  return
}
