//===- QFuseRTOps.td - Calls into the runtime, as ops ------*- tablegen -*-===//

#ifndef QFUSE_RT_OPS_TD
#define QFUSE_RT_OPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.td"

def QFuseRT_Dialect : Dialect {
  let name = "qfuse_rt";
  let cppNamespace = "::mlir::qfuse::rt";
  let summary = "Calls into the qfuse runtime, in destination-passing style";
  let description = [{
    The `qfuse_rt` dialect lets a host compiler plan memory for qfuse's kernel
    calls together with its own ops. It is the step between fused ops and
    `func.call`, and its ops bufferize with upstream's one-shot pass.

    Kernels are data: a plan's type names the C function, so a new kernel needs
    no new op.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect",
  ];
  let useDefaultTypePrinterParser = 1;
  let extraClassDeclaration = [{
    /// The version that is written to bytecode. Newer files are refused.
    static constexpr uint64_t kVersion = 2;
  }];
}

def QFuseRT_PlanType : TypeDef<QFuseRT_Dialect, "Plan"> {
  let mnemonic = "plan";
  let summary = "The handle of one call site of a kernel";
  let description = [{
    `!qfuse_rt.plan<"conv">` is a `qfuse_plan *` for the function `qfuse_conv`.
  }];
  let parameters = (ins StringRefParameter<>:$kernel);
  let assemblyFormat = "`<` $kernel `>`";
  let genVerifyDecl = 1;
}

class QFuseRT_Op<string mnemonic, list<Trait> traits = []>
    : Op<QFuseRT_Dialect, mnemonic, traits> {
  let useCustomPropertiesEncoding = 1;
}

def QFuseRT_PlanOp : QFuseRT_Op<"plan", [Pure]> {
  let summary = "Looks up the plan of a call site";
  let description = [{
    Configures one call of a kernel. `options` are the `key=value` pairs that
    `qfuse-c/Kernels.h` lists for it, and `site` is the name under which errors,
    the report and the profile show the call. The runtime makes the plan on
    first use, and keeps it for later calls.

    ```mlir
    %plan = qfuse_rt.plan "activation=relu" at "fc1" : !qfuse_rt.plan<"matmul">
    ```
  }];
  let arguments = (ins StrAttr:$options, OptionalAttr<StrAttr>:$site);
  let results = (outs QFuseRT_PlanType:$result);
  let assemblyFormat = [{
    $options (`at` $site^)? attr-dict `:` qualified(type($result))
  }];
}

def QFuseRT_ViewOp : QFuseRT_Op<"view", [AttrSizedOperandSegments, Pure,
    AllElementTypesMatch<["base", "result"]>, QFuse_ExtentOpInterface,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "A strided view of a tensor";
  let description = [{
    Lets kernels and loops read a rearranged tensor in place, with no copy.

    Element `i` of the result is element `offset + Σ i[d] · strides[d]` of
    `base`, counted in row-major order. That covers any chain of transposes,
    slices, broadcasts and splitting reshapes. With `dense` the strides are the
    row-major ones and are not listed. Every element must lie inside `base`;
    nothing checks this. A view in which elements may coincide, as in a
    broadcast, must say `repeats`; it is then never written in place.

    It bufferizes to `memref.reinterpret_cast`.

    ```mlir
    %0 = qfuse_rt.view %x offset [4] sizes [4, %n] strides [1, 12]
        : tensor<?x12xf32> to tensor<4x?xf32>
    %1 = qfuse_rt.view %x offset [0] sizes [%n, 3, 4] dense
        : tensor<?x12xf32> to tensor<?x3x4xf32>
    ```
  }];
  let arguments = (ins AnyRankedTensor:$base, Variadic<Index>:$offset,
      Variadic<Index>:$sizes, Variadic<Index>:$strides,
      DenseI64ArrayAttr:$static_offset, DenseI64ArrayAttr:$static_sizes,
      OptionalAttr<DenseI64ArrayAttr>:$static_strides, UnitAttr:$repeats);
  let results = (outs AnyRankedTensor:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$base,
                   "const ::mlir::qfuse::rt::Layout &":$layout,
                   CArg<"bool", "false">:$repeats)>,
  ];
  let assemblyFormat = [{
    $base custom<Layout>($offset, $sizes, $strides, $static_offset,
                         $static_sizes, $static_strides)
    (`repeats` $repeats^)? attr-dict `:` type($base) `to` type($result)
  }];
  let extraClassDeclaration = [{
    Layout getLayout();
    ::mlir::qfuse::ExtentRules getExtentRules();
  }];
  let hasVerifier = 1;
}

def QFuseRT_Operand : AnyTypeOf<[AnyRankedTensor, AnyStridedMemRef]>;

def QFuseRT_InvokeOp : QFuseRT_Op<"invoke", [AttrSizedOperandSegments,
    DestinationStyleOpInterface,
    DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
    DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                              ["reifyResultShapes"]>]> {
  let summary = "Runs a kernel";
  let description = [{
    Calls the plan's kernel on tensors or on buffers. `arity` says how many of
    the inputs each of the C function's parameters takes: 0 passes NULL, and
    more than 1 an array. One parameter for each output follows them. A call of
    one of the runtime's kernels must fit that kernel's declared operands.

    With an offset, sizes and strides, as in a `qfuse_rt.view`, the kernel writes
    only that *window* of its first output, and the other elements keep their
    values. This is how a result comes out transposed, or as one piece of a
    concatenation.

    ```mlir
    %0 = qfuse_rt.invoke %plan : !qfuse_rt.plan<"matmul"> arity [1, 1, 0, 0]
        ins(%x, %w : tensor<2x8xf32>, tensor<8x4xf32>) outs(%y : tensor<2x6xf32>)
        offset [2] sizes [2, 4] strides [6, 1] -> tensor<2x6xf32>
    ```
  }];
  let arguments = (ins QFuseRT_PlanType:$plan, Variadic<QFuseRT_Operand>:$inputs,
      Variadic<QFuseRT_Operand>:$outputs, Variadic<Index>:$offset,
      Variadic<Index>:$sizes, Variadic<Index>:$strides, DenseI64ArrayAttr:$arity,
      OptionalAttr<DenseI64ArrayAttr>:$static_offset,
      OptionalAttr<DenseI64ArrayAttr>:$static_sizes,
      OptionalAttr<DenseI64ArrayAttr>:$static_strides);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$plan, "::llvm::ArrayRef<int64_t>":$arity,
        "::mlir::ValueRange":$inputs, "::mlir::ValueRange":$outputs,
        CArg<"const std::optional<::mlir::qfuse::rt::Layout> &",
             "std::nullopt">:$window)>,
  ];
  let assemblyFormat = [{
    $plan `:` qualified(type($plan)) `arity` $arity
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)`
    `` custom<Window>($offset, $sizes, $strides, $static_offset, $static_sizes,
                      $static_strides)
    attr-dict (`->` type($results)^)?
  }];
  let extraClassDeclaration = [{
    std::optional<Layout> getWindow();
    ::mlir::MutableOperandRange getDpsInitsMutable() {
      return getOutputsMutable();
    }
  }];
  let hasVerifier = 1;
}

#endif // QFUSE_RT_OPS_TD
