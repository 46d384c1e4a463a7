//===- Passes.td - From fused ops to the LLVM dialect ------*- tablegen -*-===//

#ifndef QFUSE_LOWERING_PASSES_TD
#define QFUSE_LOWERING_PASSES_TD

include "mlir/Pass/PassBase.td"

//===----------------------------------------------------------------------===//
// The steps of --qfuse-to-runtime, in order
//===----------------------------------------------------------------------===//

def InsertChecksPass : Pass<"qfuse-insert-checks", "ModuleOp"> {
  let summary = "Check at run time what upstream's ops leave undefined";
  let description = [{
    Keeps a bad input from making a model read or write out of bounds. It puts a
    `cf.assert` before each tensor, memref and linalg op whose operands could do
    that: casts to static extents, element accesses, slices, reshapes, pads,
    concatenations, copies and structured ops. A call must keep what its
    callee's `qfuse.dims` promise. Checks that the types already settle are left
    out.

    ```mlir
    func.func @pick(%x: tensor<4xf32>, %i: index) -> f32 {
      %0 = tensor.extract %x[%i] : tensor<4xf32> loc("pick")
      return %0 : f32
    }
    ```

    becomes

    ```mlir
    cf.assert …, "pick: an index is out of bounds"
    %extracted = tensor.extract %arg0[%arg1] : tensor<4xf32>
    ```
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect",
  ];
}

def QFuseToRTPass : Pass<"convert-qfuse-to-rt", "ModuleOp"> {
  let summary = "Turn layers into kernel calls and data movement into views";
  let description = [{
    Hands the expensive layers to the runtime's kernels, and makes data movement
    free where strides can express it. Ops that the runtime has a kernel for
    become `qfuse_rt.invoke`. Transposes, reshapes, broadcasts and slices become
    one `qfuse_rt.view` for each chain. A kernel writes straight into the
    transpose or concatenation that takes its result. f16 layers compute in f32.
    An op with the unit attribute `qfuse.generic` gets no kernel. What is left
    is for `--qfuse-to-linalg`.

    ```mlir
    !x = tensor<4x4xf32>
    func.func @product(%x: !x) -> !x {
      %0 = qfuse.transpose %x [1, 0] : (!x) -> !x
      %1 = qfuse.matmul %x, %0 : (!x, !x) -> !x
      return %1 : !x
    }
    ```

    becomes

    ```mlir
    … = qfuse_rt.view %arg0 …
    … = qfuse_rt.invoke …
    ```
  }];
  let options = [
    Option<"kernels", "kernels", "bool", "true",
           "Call kernels; if false, only make views">,
  ];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::cf::ControlFlowDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::qfuse::QFuseDialect",
    "::mlir::qfuse::rt::QFuseRTDialect",
  ];
}

def FuseLoopsPass : Pass<"qfuse-fuse-loops", "ModuleOp"> {
  let summary = "Fuse elementwise linalg ops without repeating work";
  let description = [{
    Saves passes over memory by computing a chain of elementwise ops in one
    loop. It brings upstream's tensor ops to `linalg.generic`, and fuses a
    producer into its consumer unless that would compute an element more than
    once.

    ```mlir
    !x = tensor<4xf32>
    func.func @chain(%x: !x) -> !x {
      %0 = math.exp %x : !x
      %1 = math.sqrt %0 : !x
      return %1 : !x
    }
    ```

    becomes

    ```mlir
    … = linalg.generic … ins(%arg0 : tensor<4xf32>) …
      … = math.exp %in : f32
      … = math.sqrt … : f32
    ```
  }];
  let dependentDialects = [
    "::mlir::affine::AffineDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def BufferizePass : Pass<"qfuse-bufferize", "ModuleOp"> {
  let summary = "Run one-shot bufferization with read-only, dense arguments";
  let description = [{
    Gives each tensor a place in memory, by upstream's one-shot bufferization.
    Each op that starts from `tensor.empty` or a fill gets a buffer of its own,
    allocated just before it. Functions take and return dense memrefs, and never
    write their arguments.

    ```mlir
    !x = tensor<4xf32>
    func.func @set(%x: !x, %v: f32, %i: index) -> !x {
      %0 = tensor.insert %v into %x[%i] : !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %alloc = memref.alloc() …
    memref.copy %arg0, %alloc …
    memref.store %arg1, %alloc[%arg2] …
    ```
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
  ];
}

def RTToFuncPass : Pass<"convert-qfuse-rt-to-func", "ModuleOp"> {
  let summary = "Turn bufferized qfuse_rt ops into calls";
  let description = [{
    Leaves only upstream's dialects, so that any host can finish the lowering.
    Each `qfuse_rt.invoke` becomes a call of a private function, shared by all
    call sites with the same types, which describes its memrefs as
    `qfuse_tensor` records and calls the kernel on the thread's default context.
    Views of constant globals are flagged as constant.

    ```mlir
    !x = memref<4xf32>
    func.func @softmax(%x: !x, %y: !x) {
      %plan = qfuse_rt.plan "axis=0" : !qfuse_rt.plan<"softmax">
      qfuse_rt.invoke %plan : !qfuse_rt.plan<"softmax"> arity [1, 0]
          ins(%x : !x) outs(%y : !x)
      return
    }
    ```

    becomes

    ```mlir
    call @qfuse_softmax…
    ```
  }];
  let options = [
    Option<"assertStatus", "assert-status", "bool", "true",
           "Follow each kernel with a cf.assert on its status; if false, the "
           "host reads the context's status afterwards">,
  ];
}

def PlanBuffersPass : Pass<"qfuse-plan-buffers", "ModuleOp"> {
  let summary = "Free each buffer after its last use";
  let description = [{
    Keeps a model's peak memory low by freeing each buffer right after its last
    use. Every result of a function becomes a new buffer that the caller owns,
    by a copy if need be. Buffers that flow through control flow are left to
    upstream's ownership-based deallocation, whose ops still have to be lowered.

    ```mlir
    !x = memref<4xf32>
    func.func @scratch(%x: !x) {
      %0 = memref.alloc() : !x
      memref.copy %x, %0 : !x to !x
      return
    }
    ```

    becomes

    ```mlir
    memref.copy %arg0, %alloc …
    memref.dealloc %alloc …
    ```
  }];
  let dependentDialects = [
    "::mlir::bufferization::BufferizationDialect",
    "::mlir::func::FuncDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect",
  ];
}

//===----------------------------------------------------------------------===//
// The steps of --qfuse-to-llvm that follow the entry points, in order
//===----------------------------------------------------------------------===//

def OutlineLoopsPass : Pass<"qfuse-outline-loops", "ModuleOp"> {
  let summary = "Turn linalg ops into vector loops on the runtime's threads";
  let description = [{
    Makes the ops that have no kernel run with SIMD instructions and on several
    threads. Each structured op and `memref.copy` becomes a function of vector
    loops, and a call of `qfuse_parallel_for_at` on it. Extents and strides are
    passed at run time, so ops that differ only in shape share one function. The
    result does not depend on the number of threads, and long float sums are
    compensated.

    ```mlir
    !x = memref<?xf32>
    func.func @exp(%x: !x, %y: !x) {
      linalg.exp ins(%x : !x) outs(%y : !x)
      return
    }
    ```

    becomes

    ```mlir
    … = call @qfuse_parallel_for_at(…
    func.func private @qfuse_loop_0(…
      … = math.exp … : vector<8xf32>
    ```
  }];
  let options = [
    Option<"lanes", "lanes", "unsigned", "8", "The elements in one vector">,
  ];
}

def ExpandMathPass : Pass<"qfuse-expand-math", "ModuleOp"> {
  let summary = "Expand exp, log, erf and tanh into code that vectorizes";
  let description = [{
    Avoids a library call for each element of a vector. On f32 and narrower
    types, `exp`, `expm1`, `log`, `log1p`, `erf`, and the trigonometric and
    hyperbolic functions and their inverses become polynomials that keep NaN and
    infinities. Small integer powers become products. Remainders of floats, and
    quotients of vectors of `i32`, are taken exactly in f64. Every integer
    division gains a check, so that it cannot trap.

    ```mlir
    !x = vector<8xf32>
    func.func @tanh(%x: !x) -> !x {
      %0 = math.tanh %x : !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    … = llvm.intr.fmuladd(…
    … = arith.divf … : vector<8xf32>
    ```
  }];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def LowerAllocationsPass : Pass<"qfuse-lower-allocations", "ModuleOp"> {
  let summary = "Take buffers from the context's arena";
  let description = [{
    Lets repeated calls reuse their memory in place of asking the system for it.
    `memref.alloc` and `memref.dealloc` become `qfuse_alloc` and `qfuse_free`,
    which use the arena of the call's context. A size that overflows, or a
    failed allocation, stops the function.

    ```mlir
    func.func @scratch(%n: index) {
      %0 = memref.alloc(%n) : memref<?xf32>
      memref.dealloc %0 : memref<?xf32>
      return
    }
    ```

    becomes

    ```mlir
    … = call @qfuse_alloc(…
    call @qfuse_free(…
    ```
  }];
}

def PropagateStatusPass : Pass<"qfuse-propagate-status", "ModuleOp"> {
  let summary = "Turn assertions into a status";
  let description = [{
    Makes a failed check an error that the caller sees, where upstream's
    lowering would abort the process. It gives each function a context argument
    and a status result, and makes each `cf.assert` and each call branch to the
    function's one failure exit. It needs unstructured control flow. Recursion
    is refused, since it could overflow the stack.

    ```mlir
    func.func @check(%ok: i1) {
      cf.assert %ok, "it broke"
      return
    }
    ```

    becomes

    ```mlir
    func.func @check(%arg0: !llvm.ptr, %arg1: i1) -> i32 {
      cf.cond_br %arg1, …
      … call @qfuse_fail(%arg0, …
    ```
  }];
}

def FinalizeLLVMPass : Pass<"qfuse-finalize-llvm", "ModuleOp"> {
  let summary = "Convert what is left to the LLVM dialect";
  let description = [{
    Ends the lowering with a module that LLVM can compile. Only entry points
    stay visible. Functions without loops are marked `optnone`: they only make
    calls, and LLVM compiles them fastest that way. An op that has no lowering
    is an error.

    ```mlir
    func.func @erf_of(%x: f64) -> f64 {
      %0 = math.erf %x : f64
      return %0 : f64
    }
    ```

    becomes

    ```mlir
    llvm.func internal @erf_of(… optimize_none…
      %0 = llvm.call @erf(%arg0) …
    ```
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def SpillFarValuesPass : Pass<"qfuse-spill-far-values", "ModuleOp"> {
  let summary = "Pass values between distant blocks through the stack";
  let description = [{
    Keeps the compile time of deep models linear. LLVM's register allocator
    takes quadratic time on values, such as the context or the batch size, that
    live across thousands of calls. So in `optnone` functions, a use that is
    many blocks away loads the value from the stack.

    ```mlir
    // With distance=0:
    llvm.func @far(%n: i64) -> i64 attributes {no_inline, optimize_none} {
      llvm.br ^later
    ^later:
      llvm.return %n : i64
    }
    ```

    becomes

    ```mlir
    llvm.store %arg0, …
    ^bb1:
      … = llvm.load …
    ```
  }];
  let options = [
    Option<"distance", "distance", "unsigned", "16",
           "The most blocks between a value and a use that keeps it">,
  ];
}

#endif // QFUSE_LOWERING_PASSES_TD
