//===- Passes.td - The passes that make the entry ABI ------*- tablegen -*-===//

#ifndef QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD
#define QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD

include "mlir/Pass/PassBase.td"

def BuildEntriesPass : Pass<"qfuse-build-entries", "ModuleOp"> {
  let summary = "Give each public function a C entry point";
  let description = [{
    `qfuse_entry_F` checks its inputs and computes the results of `F` straight
    into outputs that the caller owns. The signatures stay in the module's
    attribute `qfuse.entries`. A declared function that takes memrefs and
    returns nothing is called as `qfuse_status f(qfuse_context *, const
    qfuse_tensor *...)`.
  }];
}

def ExtractWeightsPass : Pass<"qfuse-extract-weights", "ModuleOp"> {
  let summary = "Keep large constants out of LLVM";
  let description = [{
    Moves constant globals to the module's attribute `qfuse.weights`, without
    copying a resource. The code reads their addresses from `qfuse_weights`.
  }];
}

#endif // QFUSE_LIB_TRANSFORMS_ABI_PASSES_TD
