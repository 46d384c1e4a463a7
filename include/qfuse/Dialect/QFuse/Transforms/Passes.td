//===- Passes.td - Normalization and fusion ----------------*- tablegen -*-===//

#ifndef QFUSE_TRANSFORMS_PASSES_TD
#define QFUSE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def NormalizePass : Pass<"qfuse-normalize"> {
  let summary = "Bring primitives to the normal form that the fusions match";
  let description = [{
    Frontends write one computation in many ways. This pass makes those
    spellings equal, so that each fusion needs one pattern. `--qfuse-fuse`
    starts with it. It

    - inlines private functions that hold primitives;
    - folds constants, and makes types as static as the extents allow;
    - cancels and composes transposes, reshapes and broadcasts, and drops the
      batch axes that a matmul does not need;
    - orders commutative operands, and finds clamps, means, sigmoids, softmaxes,
      quantizations and dequantizations that are written as their arithmetic;
    - turns an explicit pad into a convolution's or a pool's own padding;
    - moves the transposes around convolutions until they cancel;
    - lays an attention block out as `[..., queries, keys]`, with no view inside.

    ```mlir
    !x = tensor<?x4xf32>
    func.func @relu(%x: !x) -> !x {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %0 = qfuse.max %zero, %x : (tensor<f32>, !x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %0 = qfuse.clamp %arg0 : (tensor<?x4xf32>) -> tensor<?x4xf32>
    ```
  }];
  let options = [
    Option<"maxRounds", "max-rounds", "int", "32",
           "Stop after this many sweeps, even if the last one changed the IR">,
  ];
  let dependentDialects = ["::mlir::qfuse::QFuseDialect"];
}

def FusePass : Pass<"qfuse-fuse", "::mlir::ModuleOp"> {
  let summary = "Replace groups of primitives by fused ops";
  let description = [{
    Replaces groups of primitives, such as an attention block or a matmul with
    its bias and activation, by fused ops that each run as one kernel.
    [Fusions](../fusions.md) lists them. Running the pass again changes nothing.

    It leaves on the module how often each fusion applied (`qfuse.fused`), and
    each near miss with its reason (`qfuse.missed`). Near misses are also
    remarks in the category `qfuse`.

    ```mlir
    !x = tensor<4x4xf32>
    func.func @dense(%x: !x, %w: !x) -> !x {
      %0 = qfuse.matmul %x, %w : (!x, !x) -> !x
      %1 = qfuse.clamp %0 : (!x) -> !x
      return %1 : !x
    }
    ```

    becomes

    ```mlir
    module attributes {qfuse.fused = {matmul_epilogue = 1 : i64}} {
        %0 = qfuse.fused_matmul %arg0, %arg1 activation <relu> …
    ```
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
  let description = [{
    Undoes fusion, for a backend that knows only the primitives or to see what a
    fused op means. The decomposition is the op's definition, which `qfuse-run
    --verify` checks the kernels against.

    ```mlir
    !x = tensor<4xf32>
    func.func @silu(%x: !x) -> !x {
      %0 = qfuse.activation <silu> %x : (!x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    %0 = qfuse.sigmoid %arg0 …
    %1 = qfuse.mul %arg0, %0 …
    ```
  }];
  let dependentDialects = ["::mlir::qfuse::QFuseDialect"];
}

def PrintExtentsPass : Pass<"qfuse-print-extents", "::mlir::ModuleOp"> {
  let summary = "Show the symbolic extents of each tensor as a remark";
  let description = [{
    Shows what the compiler knows about dynamic shapes, which helps to see why a
    fusion could not prove two extents equal. Each tensor with a dynamic extent
    gets a remark, and the IR is unchanged.

    ```mlir
    !x = tensor<?xf32>
    func.func @append(%x: !x {qfuse.dims = ["past"]},
                      %y: !x {qfuse.dims = ["new"]}) -> !x {
      %0 = tensor.concat dim(0) %x, %y : (!x, !x) -> !x
      return %0 : !x
    }
    ```

    becomes

    ```mlir
    … remark: [past + new]
    ```
  }];
}

#endif // QFUSE_TRANSFORMS_PASSES_TD
