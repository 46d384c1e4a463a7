//===- ShapeOps.td - Primitives that move data -------------*- tablegen -*-===//

#ifndef QFUSE_SHAPE_OPS_TD
#define QFUSE_SHAPE_OPS_TD

include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.td"

def QFuse_ConstantOp : QFuse_Op<"constant",
    [ConstantLike, Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "Constant tensor of unsigned integers";
  let description = [{
    Holds unsigned constants, such as `ui8` weights and zero points, which
    `arith.constant` cannot. `createConstant` chooses between the two ops.

    ```mlir
    %0 = qfuse.constant dense<128> : tensor<ui8>
    ```
  }];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs QFuse_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
  let hasFolder = 1;
}

def QFuse_BroadcastExtentOp : QFuse_Op<"broadcast_extent", [Pure]> {
  let summary = "Size of an axis after broadcasting";
  let description = [{
    Computes one extent of a broadcast result from those of two operands, so
    that shapes are known without the data.

    `rhs` if `lhs` is 1, else `lhs`. Whether the two agree is checked by the op
    that broadcasts the data.

    ```mlir
    %0 = qfuse.broadcast_extent %a, %b
    ```
  }];
  let arguments = (ins Index:$lhs, Index:$rhs);
  let results = (outs Index:$result);
  let assemblyFormat = "operands attr-dict";
  let hasFolder = 1;
}

// An op that is given its result's extents.
class QFuse_SizedOp<string mnemonic,
    string element = "::mlir::getElementTypeOrSelf(adaptor.getInput())">
    : QFuse_InferredOp<mnemonic, [], element> {
  let builders = [
    OpBuilder<(ins "::mlir::Value":$input,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents), [{
      auto [known, values] = ::mlir::qfuse::splitExtents(extents);
      build($_builder, $_state, input, values, known);
    }]>,
  ];
  let declarations = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getMixedExtents() {
      return ::mlir::getMixedValues(getStaticExtents(), getExtents(), getContext());
    }
  }];
  let assemblyFormat = [{
    $input `to` custom<DynamicIndexList>($extents, $static_extents) attr-dict
    `:` functional-type($input, $result)
  }];
  let results = (outs QFuse_Tensor:$result);
}

def QFuse_ReshapeOp : QFuse_SizedOp<"reshape"> {
  let summary = "Changes the shape and keeps the row-major order";
  let description = [{
    Splits, merges, adds or removes axes, as when a projection is split into
    attention heads. Any number of extents may be dynamic.

    The number of elements must stay the same.

    ```mlir
    %0 = qfuse.reshape %x to [%batch, %length, 12, 64]
        : (tensor<?x?x768xf32>) -> tensor<?x?x12x64xf32>
    ```
  }];
  let arguments = (ins QFuse_Tensor:$input, Variadic<Index>:$extents,
                       DenseI64ArrayAttr:$static_extents);
  let hasFolder = 1;
}

def QFuse_BroadcastOp : QFuse_SizedOp<"broadcast"> {
  let summary = "Repeats a tensor along its axes of extent 1";
  let description = [{
    Expands a tensor to a given shape, as ONNX's Expand does. Elementwise ops
    broadcast by themselves and do not need it.

    The input has the result's rank, or rank 0. Each of its extents is 1 or the
    result's.

    ```mlir
    %0 = qfuse.broadcast %x to [%batch, 8] : (tensor<1x8xf32>) -> tensor<?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_Tensor:$input, Variadic<Index>:$extents,
                       DenseI64ArrayAttr:$static_extents);
  let hasFolder = 1;
}

def QFuse_CausalMaskOp
    : QFuse_SizedOp<"causal_mask", "::mlir::IntegerType::get(context, 1)"> {
  let summary = "Causal attention mask";
  let description = [{
    Makes the lower-triangular mask that keeps a query from attending to later
    keys. The input is the number of keys that precede the first query, such as
    the length of a key/value cache.

    Element `[..., row, column]` is `column <= row + input`. An input of 0
    aligns the diagonal top-left.

    ```mlir
    %0 = qfuse.causal_mask %offset to [1, 1, %queries, %keys]
        : (tensor<i64>) -> tensor<1x1x?x?xi1>
    ```
  }];
  let arguments = (ins 0DTensorOf<[I64]>:$input, Variadic<Index>:$extents,
                       DenseI64ArrayAttr:$static_extents);
}

def QFuse_TransposeOp : QFuse_InferredOp<"transpose"> {
  let summary = "Permutes axes";
  let description = [{
    Reorders a tensor's axes, as between channels-first and channels-last.

    Axis `i` of the result is axis `permutation[i]` of the input.

    ```mlir
    %0 = qfuse.transpose %x [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
    ```
  }];
  let arguments = (ins QFuse_Tensor:$input, DenseI64ArrayAttr:$permutation);
  let results = (outs QFuse_Tensor:$result);
  let assemblyFormat = [{
    $input $permutation attr-dict `:` functional-type(operands, results)
  }];
  let hasFolder = 1;
}

def QFuse_GatherOp : QFuse_InferredOp<"gather"> {
  let summary = "Picks slices along an axis";
  let description = [{
    Looks up slices by index, as an embedding table or ONNX's Gather does.

    The axes of `indices` take the place of `axis`. A negative index counts from
    the end. An index outside the axis makes the program fail with a status.

    ```mlir
    %0 = qfuse.gather %table, %ids axis 0
        : (tensor<100x8xf32>, tensor<?x?xi64>) -> tensor<?x?x8xf32>
    ```
  }];
  let arguments = (ins QFuse_Tensor:$input, RankedTensorOf<[I32, I64]>:$indices,
                       QFuse_AxisAttr:$axis);
  let results = (outs QFuse_Tensor:$result);
  let assemblyFormat = [{
    operands `axis` $axis attr-dict `:` functional-type(operands, results)
  }];
}

#endif // QFUSE_SHAPE_OPS_TD
