// RUN: qfuse-opt %s --qfuse-fuse='require=bn_relu:1' -o %t.once
// RUN: FileCheck %s < %t.once
// CHECK: qfuse.fused = {bn_relu = 1 : i64, gelu = 1 : i64}
// CHECK-SAME: qfuse.missed = [{fusion = "bn_relu", location = "a \22ReLU\22", reason =

// A second run changes nothing.
// RUN: qfuse-opt %s --qfuse-fuse --qfuse-fuse | diff - %t.once

// RUN: qfuse-opt %s --qfuse-fuse='disable=bn_relu,gelu' | FileCheck %s --check-prefix=OFF
// RUN: qfuse-opt %t.once --qfuse-fuse='disable=all' | FileCheck %s --check-prefix=OFF
// OFF: qfuse.fused = {}
// OFF-NOT: {{bn_relu|activation}}

// RUN: not qfuse-opt %s --qfuse-fuse='require=bn_relu:2' 2>&1 | FileCheck %s --check-prefix=REQUIRE
// REQUIRE: error: required 2 bn_relu fusions, but got 1
// REQUIRE-NEXT: missed at a "ReLU": the norm's result is also an output

// RUN: not qfuse-opt %s --qfuse-fuse='require=bn_relu' 2>&1 | FileCheck %s --check-prefix=SYNTAX
// SYNTAX: error: 'bn_relu' is not a requirement; write NAME:COUNT

// RUN: not qfuse-opt %s --qfuse-fuse='disable=atention' 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: there is no fusion 'atention'; the fusions are activation, append, attention,

// RUN: not qfuse-opt %s --qfuse-fuse='report=%t.missing/report.json' 2>&1 | FileCheck %s --check-prefix=WRITE
// WRITE: error: cannot write {{.*}}report.json

// RUN: qfuse-opt %s --qfuse-fuse --remarks-filter=qfuse -o /dev/null 2>&1 | FileCheck %s --check-prefix=REMARK
// REMARK: [Passed] bn_relu
// REMARK: [Missed] bn_relu {{.*}}the norm's result is also an output

// RUN: qfuse-opt %s --qfuse-fuse='graph=-' -o /dev/null | FileCheck %s --check-prefix=GRAPH
// GRAPH: digraph qfuse {
// GRAPH: label="qfuse.bn_relu\n{{.*}}fillcolor=palegreen
// GRAPH: [[RELU:n[0-9]+]] [label="qfuse.clamp\na \"ReLU\"\n"]
// GRAPH: [[NOTE:n[0-9]+]] [label="missed bn_relu at a \"ReLU\"
// GRAPH: [[NOTE]] -> [[RELU]] [style=dashed

!x = tensor<3xf32>
func.func @f(%x: !x) -> (!x, !x) {
  %0 = qfuse.batch_norm %x, %x, %x, %x, %x axis 0 epsilon 0.1 : (!x, !x, !x, !x, !x) -> !x
  %1 = qfuse.clamp %0 : (!x) -> !x
  %2 = qfuse.activation <gelu> %1 : (!x) -> !x
  %3 = qfuse.batch_norm %2, %x, %x, %x, %x axis 0 epsilon 0.1 : (!x, !x, !x, !x, !x) -> !x
  %4 = qfuse.clamp %3 : (!x) -> !x loc("a \"ReLU\"")
  return %3, %4 : !x, !x
}
