//===- CustomOps.td - A user's own fused op ----------------*- tablegen -*-===//

#ifndef QFUSE_CUSTOM_OPS_TD
#define QFUSE_CUSTOM_OPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "qfuse/Dialect/QFuse/IR/FusedOpBase.td"

def QFuse_CustomOp : QFuse_ShapedOp<"custom", [IsolatedFromAbove, SingleBlock,
    DeclareOpInterfaceMethods<QFuse_FusedOpInterface>]> {
  let summary = "A fused op whose kernel is the user's";
  let description = [{
    Calls the C function `qfuse_custom_<kernel>`, from
    [a library of your own](../user-kernels.md). The body is its decomposition.

    `extents` has an entry for each axis of the result: a number, or a list of
    pairs of an operand's position and one of its axes. The extents of those
    axes broadcast to the result's.

    ```mlir
    %0 = qfuse.custom "square"(%x) extents [[0, 0], 4]
        : (tensor<?x4xf32>) -> tensor<?x4xf32> {
    ^bb0(%a: tensor<?x4xf32>):
      %1 = qfuse.mul %a, %a : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x4xf32>
      qfuse.return %1 : tensor<?x4xf32>
    }
    ```
  }];
  let arguments = (ins StrAttr:$kernel, Variadic<QFuse_Tensor>:$inputs,
                       ArrayAttr:$extents);
  let results = (outs QFuse_Tensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $kernel `(` $inputs `)` `extents` $extents attr-dict
    `:` functional-type(operands, results) $region
  }];
  let declarations = [{
    /// True if `name` can end the name of a C function.
    static bool isKernelName(::llvm::StringRef name);
  }];
}

def QFuse_CustomReturnOp
    : QFuse_Op<"return", [Pure, ReturnLike, Terminator, HasParent<"CustomOp">]> {
  let summary = "Ends the body of a `qfuse.custom`";
  let arguments = (ins QFuse_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // QFUSE_CUSTOM_OPS_TD
