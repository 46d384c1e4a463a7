//===- Passes.td - Normalization and fusion ----------------*- tablegen -*-===//

#ifndef QFUSE_TRANSFORMS_PASSES_TD
#define QFUSE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def NormalizePass : Pass<"qfuse-normalize"> {
  let summary = "Bring primitives to the normal form that the fusions match";
  let description = [{
    Folds constants, cancels and composes transposes and reshapes, sinks
    broadcasts, orders commutative operands, gathers scalar factors, and moves
    the transposes around convolutions until they cancel. `--qfuse-fuse` starts
    with this.
  }];
  let options = [
    Option<"maxRounds", "max-rounds", "int", "32",
           "Stop after this many sweeps, even if the last one changed the IR">,
  ];
  let dependentDialects = ["::mlir::qfuse::QFuseDialect"];
}

def FusePass : Pass<"qfuse-fuse", "::mlir::ModuleOp"> {
  let summary = "Normalize, then fuse";
  let description = [{
    Leaves on the module how often each fusion applied (`qfuse.fused`) and each
    near miss with its reason (`qfuse.missed`). Misses are also remarks in the
    category `qfuse`. Running it again changes nothing.
  }];
  let options = [
    ListOption<"disable", "disable", "std::string",
               "Fusions to leave out, or 'all'">,
    ListOption<"require", "require", "std::string",
               "NAME:COUNT; fail if a fusion applied less often">,
    Option<"report", "report", "std::string", "",
           "Write the fusions and misses to this JSON file">,
    ListOption<"patterns", "patterns", "std::string",
               "PDLL or PDL files whose patterns run before qfuse's own">,
    Option<"graph", "graph", "std::string", "",
           "Write a Graphviz drawing of the fusions and misses to this file">,
    Option<"summary", "summary", "bool", "false",
           "Print the fusions and misses to standard error">,
  ];
  let dependentDialects = ["::mlir::qfuse::QFuseDialect",
                           "::mlir::pdl::PDLDialect",
                           "::mlir::pdl_interp::PDLInterpDialect"];
}

def DecomposePass : Pass<"qfuse-decompose"> {
  let summary = "Turn fused ops back into primitives";
  let dependentDialects = ["::mlir::qfuse::QFuseDialect"];
}

def PrintExtentsPass : Pass<"qfuse-print-extents", "::mlir::ModuleOp"> {
  let summary = "Show the symbolic extents of each tensor as a remark";
}

#endif // QFUSE_TRANSFORMS_PASSES_TD
