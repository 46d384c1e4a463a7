// RUN: not qfuse-run %s 2>&1 | FileCheck %s
// CHECK: error: the module calls 'nowhere', which nothing defines

// RUN: not qfuse-compile %s -o %t.so 2>&1 | FileCheck %s --check-prefix LINK
// LINK: error: {{.*}} could not link the library
// LINK: nowhere

func.func private @nowhere(f32) -> f32

func.func @main(%x: f32) -> f32 {
  %0 = call @nowhere(%x) : (f32) -> f32
  return %0 : f32
}
