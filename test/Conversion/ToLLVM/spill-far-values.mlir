// RUN: qfuse-opt %s --qfuse-spill-far-values=distance=1 | FileCheck %s

llvm.func @use(i64)

// CHECK-LABEL: @straight
// CHECK:      %[[SLOT:.*]] = llvm.alloca
// CHECK-NEXT: llvm.store %arg0, %[[SLOT]]
// CHECK:      llvm.call @use(%arg0)
// CHECK:      %[[AGAIN:.*]] = llvm.load %[[SLOT]]
// CHECK-NEXT: llvm.call @use(%[[AGAIN]])
llvm.func @straight(%n: i64) attributes {no_inline, optimize_none} {
  llvm.br ^near
^near:
  llvm.call @use(%n) : (i64) -> ()
  llvm.br ^far
^far:
  llvm.call @use(%n) : (i64) -> ()
  llvm.return
}

// CHECK-LABEL: @optimized
// CHECK-NOT: llvm.alloca
llvm.func @optimized(%n: i64) -> i64 {
  llvm.br ^near
^near:
  llvm.br ^far
^far:
  llvm.return %n : i64
}
