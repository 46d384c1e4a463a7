// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | qfuse-opt | FileCheck %s
// RUN: qfuse-opt %s --qfuse-decompose | FileCheck %s --check-prefix=PARTS \
// RUN:   --implicit-check-not='qfuse.{{append|cached_attention|rotary|gated|residual_norm}}'
// RUN: qfuse-opt %s --convert-qfuse-to-rt | FileCheck %s --check-prefix=CALLS

!cache = tensor<?x2x?x8xf32>
!query = tensor<?x4x?x8xf32>
!table = tensor<?x1x?x2xf32>
!at = tensor<?xi64>
!x = tensor<?x8xf32>

// CHECK-LABEL: @append
// CHECK: qfuse.append %arg0, %arg1 at %arg2 axis 2 length %arg3 truncates
// PARTS-LABEL: @append
// PARTS: qfuse.gather
// PARTS: qfuse.select
// CALLS: "axis=2 truncates=1" {{.*}}plan<"append">
func.func @append(%past: !cache, %new: !cache, %starts: !at, %length: index) -> !cache {
  %0 = qfuse.append %past, %new at %starts axis 2 length %length truncates : (!cache, !cache, !at, index) -> !cache
  return %0 : !cache
}

// CHECK-LABEL: @attention
// CHECK: qfuse.cached_attention %arg0, %arg1, %arg1 offsets %arg2 lengths %arg2 bias %arg3 sinks %arg4
// CHECK-SAME: scale 5.{{0*}}e-01 softcap 3.{{0*}}e+01 window 16 bidirectional
// PARTS-LABEL: @attention
// PARTS: qfuse.matmul
// PARTS: qfuse.tanh
// PARTS: qfuse.softmax
// PARTS: qfuse.matmul
// CALLS: "scale=0.5 softcap=30 window=16 bidirectional=1" {{.*}}plan<"cached_attention">
func.func @attention(%q: !query, %k: !cache, %at: !at, %bias: tensor<1x1x?x?xf32>, %sinks: tensor<4xf32>) -> !query {
  %0 = qfuse.cached_attention %q, %k, %k offsets %at lengths %at bias %bias sinks %sinks
      scale 0.5 softcap 30.0 window 16 bidirectional
      : (!query, !cache, !cache, !at, !at, tensor<1x1x?x?xf32>, tensor<4xf32>) -> !query
  return %0 : !query
}

// CHECK-LABEL: @rotary
// CHECK: qfuse.rotary %arg0, %arg1, %arg2 interleaved per_pair
// PARTS-LABEL: @rotary
// PARTS: qfuse.sub
// PARTS: qfuse.add
// PARTS: tensor.concat dim(4)
// PARTS: tensor.concat dim(3)
// CALLS: "interleaved=1 per_pair=1" {{.*}}plan<"rotary">
func.func @rotary(%x: !query, %cos: !table, %sin: !table) -> !query {
  %0 = qfuse.rotary %x, %cos, %sin interleaved per_pair : (!query, !table, !table) -> !query
  return %0 : !query
}

// CHECK-LABEL: @gated
// CHECK: qfuse.gated %arg0, %arg1 activation <silu>
// PARTS-LABEL: @gated
// PARTS: qfuse.sigmoid %arg0
// PARTS: qfuse.mul {{.*}}, %arg1
// CALLS: "activation=silu" {{.*}}plan<"gated">
func.func @gated(%gate: !x, %up: !x) -> !x {
  %0 = qfuse.gated %gate, %up activation <silu> : (!x, !x) -> !x
  return %0 : !x
}

// CHECK-LABEL: @residual_norm
// CHECK: qfuse.residual_norm %arg0, %arg1 scale %arg2 epsilon 2.5{{0*}}e-01
// PARTS-LABEL: @residual_norm
// PARTS: qfuse.add %arg0, %arg1
// PARTS: qfuse.reduce mean
// PARTS: tensor.concat dim(0)
// CALLS: "epsilon=0.25" {{.*}}plan<"residual_norm">
func.func @residual_norm(%x: !x, %r: !x, %scale: tensor<8xf32>) -> tensor<2x?x8xf32> {
  %0 = qfuse.residual_norm %x, %r scale %scale epsilon 0.25 : (!x, !x, tensor<8xf32>) -> tensor<2x?x8xf32>
  return %0 : tensor<2x?x8xf32>
}
