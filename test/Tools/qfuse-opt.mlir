// A byte-order mark and CRLF.
// RUN: python3 -c "import sys; sys.stdout.buffer.write(open(sys.argv[1]).read().replace('\n', '\r\n').encode('utf-8-sig'))" %s \
// RUN:   | qfuse-opt | FileCheck %s

// Bytecode with 64-aligned weights, through a pipe.
// RUN: qfuse-opt %s --emit-bytecode | qfuse-opt | FileCheck %s
// CHECK: dense_resource<weights>

// RUN: not qfuse-opt %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: cannot open input file '{{.*}}.missing'

// It refuses what the other tools do.
// RUN: echo "version https://git-lfs.github.com/spec/v1" | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=POINTER
// POINTER: error: <stdin>: the file is a Git LFS pointer
// RUN: python3 -c "print('module {' * 100000)" | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: error: <stdin>:1: brackets nest deeper
// RUN: printf '\010\012' | not qfuse-opt 2>&1 | FileCheck %s --check-prefix=ONNX
// ONNX: error: <stdin>: this is ONNX; import it with qfuse-translate

// RUN: qfuse-opt --show-dialects | FileCheck %s --check-prefix=DIALECTS
// DIALECTS: linalg{{.*}}qfuse,qfuse_rt

func.func @f() -> tensor<1xf32> {
  %0 = arith.constant dense_resource<weights> : tensor<1xf32>
  return %0 : tensor<1xf32>
}

{-#
  dialect_resources: { builtin: { weights: "0x400000000000803F" } }
#-}
