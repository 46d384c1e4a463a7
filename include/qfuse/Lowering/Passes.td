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
    Puts a `cf.assert` before each tensor, memref and linalg op whose operands
    could make it reach out of bounds: casts to static extents, element
    accesses, slices, reshapes, pads, concatenations, copies and structured ops.
    A call must keep what its callee's `qfuse.dims` promise.
    Checks that the types already settle are left out.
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
    Ops that the runtime has a kernel for become `qfuse_rt.invoke`. Transposes,
    reshapes, broadcasts and slices become one `qfuse_rt.view` for each chain. A
    kernel writes straight into the transpose or concatenation that takes its
    result. f16 layers compute in f32. An op with the unit attribute
    `qfuse.generic` gets no kernel. What is left is for `--qfuse-to-linalg`.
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
    Brings upstream's tensor ops to `linalg.generic` and fuses a producer into
    its consumer, unless that would compute an element more than once.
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
    Gives each op that starts from `tensor.empty` or a fill a buffer of its own,
    allocated just before it. Functions take and return dense memrefs, and never
    write their arguments.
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
    Each `qfuse_rt.invoke` becomes a call of a private function, shared by all
    call sites with the same types, which describes its memrefs as
    `qfuse_tensor` records and calls the kernel on the thread's default context.
    Views of constant globals are flagged as constant.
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
    Makes every result of a function a new buffer that the caller owns, by a
    copy if need be, and frees every other buffer right after its last use.
    Buffers that flow through control flow are left to upstream's
    ownership-based deallocation, whose ops still have to be lowered.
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
    Each structured op and `memref.copy` becomes a call of
    `qfuse_parallel_for_at` on an outlined body. Extents and strides travel in
    the closure, so ops that differ only in shape share one body. The result
    does not depend on the number of threads.
  }];
  let options = [
    Option<"lanes", "lanes", "unsigned", "8", "The elements in one vector">,
  ];
}

def ExpandMathPass : Pass<"qfuse-expand-math", "ModuleOp"> {
  let summary = "Expand exp, log, erf and tanh into code that vectorizes";
  let description = [{
    On f32 and narrower types, `exp`, `expm1`, `log`, `log1p`, `erf` and `tanh`
    become polynomials that keep NaN and infinities. Small integer powers become
    products. Every integer division gains a check, so that it cannot trap.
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
    `memref.alloc` and `memref.dealloc` become `qfuse_alloc` and `qfuse_free`. A
    size that overflows, or a failed allocation, stops the function.
  }];
}

def PropagateStatusPass : Pass<"qfuse-propagate-status", "ModuleOp"> {
  let summary = "Turn assertions into a status";
  let description = [{
    On unstructured control flow: gives each function a context argument and a
    status result, and makes each `cf.assert` and each call branch to the
    function's one failure exit. Recursion is refused, since it could overflow
    the stack.
  }];
}

def FinalizeLLVMPass : Pass<"qfuse-finalize-llvm", "ModuleOp"> {
  let summary = "Convert what is left to the LLVM dialect";
  let description = [{
    Only entry points stay visible. Functions without loops are marked
    `optnone`: they only make calls, and LLVM compiles them fastest that way. An
    op that has no lowering is an error.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect",
    "::mlir::vector::VectorDialect",
  ];
}

def SpillFarValuesPass : Pass<"qfuse-spill-far-values", "ModuleOp"> {
  let summary = "Pass values between distant blocks through the stack";
  let description = [{
    In `optnone` functions only. LLVM's register allocator takes quadratic time
    on values, such as the context or the batch size, that live across the
    thousands of calls of a deep model.
  }];
  let options = [
    Option<"distance", "distance", "unsigned", "16",
           "The most blocks between a value and a use that keeps it">,
  ];
}

#endif // QFUSE_LOWERING_PASSES_TD
