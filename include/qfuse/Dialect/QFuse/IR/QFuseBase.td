//===- QFuseBase.td - The dialect and its base classes -----*- tablegen -*-===//

#ifndef QFUSE_BASE_TD
#define QFUSE_BASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def QFuse_Dialect : Dialect {
  let name = "qfuse";
  let cppNamespace = "::mlir::qfuse";
  let summary = "Primitives of neural networks, and their fusions";
  let description = [{
    The `qfuse` dialect holds a neural network while its operators are fused.
    Every op is a pure function of ranked tensors. *Primitives* are the small
    set of ops that all frontends arrive at. *Fused ops* stand for a group of
    primitives that one kernel computes, and are defined by their decomposition
    into that group. An *extent* is the size of one axis.

    **Broadcasting.** The operands of an elementwise op have the result's rank,
    or rank 0. Along each axis their extents are equal or 1, and that holds for
    dynamic extents too: one that turns out to be 1 broadcasts. Extents that
    disagree at run time make the program fail with a status.

    **Types.** Signed integers are signless (`i8`), unsigned ones are unsigned
    (`ui8`), and booleans are `i1`. A result type may be more or less static
    than the type that the operands imply.

    **Layout.** Convolution and pooling are channels-last.

    **Canonicalization.** `--canonicalize` composes chains of transposes,
    reshapes, broadcasts and widening casts, removes those that change nothing,
    moves constant extents into types, and folds elementwise ops and transposes
    on constants of up to 16,384 elements. It keeps NaN, infinities, the sign of
    zero and every rounding of a quantization. `--qfuse-normalize` does more.

    **Function attributes.** `qfuse.name` names an argument or a result.
    `qfuse.dims` holds a string for each axis of an argument; axes that share a
    non-empty string have the same extent, which the entry point checks.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::tensor::TensorDialect",
  ];
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    static constexpr ::llvm::StringLiteral kNameAttr = "qfuse.name";
    static constexpr ::llvm::StringLiteral kDimsAttr = "qfuse.dims";

    /// The version that is written to bytecode. Newer files are refused.
    static constexpr uint64_t kVersion = 2;

  private:
    void registerAttributes();
  }];
}

def QFuse_Float : AnyTypeOf<[F16, BF16, F32, F64], "float">;
def QFuse_Integer : AnyTypeOf<[SignlessIntOfWidths<[8, 16, 32, 64]>,
                               UnsignedIntOfWidths<[8, 16, 32, 64]>], "integer">;

def QFuse_Tensor : RankedTensorOf<[QFuse_Float, QFuse_Integer, I1]>;
def QFuse_NumberTensor : RankedTensorOf<[QFuse_Float, QFuse_Integer]>;
def QFuse_FloatTensor : RankedTensorOf<[QFuse_Float]>;
def QFuse_IntegerTensor : RankedTensorOf<[QFuse_Integer]>;
def QFuse_BoolTensor : RankedTensorOf<[I1]>;
def QFuse_FloatVector : TensorRankOf<[QFuse_Float], [1]>;
// One value for the whole tensor, or one for each index of an axis.
def QFuse_Scale : TensorRankOf<[QFuse_Float], [0, 1]>;
def QFuse_ZeroPoint : TensorRankOf<[QFuse_Integer], [0, 1]>;

// A non-negative index whose accessor is signed.
def QFuse_AxisAttr : ConfinedAttr<I64Attr, [IntNonNegative]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

def QFuse_DoubleAttr : Attr<F64Attr.predicate, F64Attr.summary> {
  let storageType = "::mlir::FloatAttr";
  let returnType = "double";
  let convertFromStorage = "$_self.getValueAsDouble()";
  let constBuilderCall = "$_builder.getF64FloatAttr($0)";
  let valueType = F64;
}

class QFuse_Op<string mnemonic, list<Trait> traits = []>
    : Op<QFuse_Dialect, mnemonic, traits> {
  // An op with attributes needs a line in lib/Dialect/QFuse/IR/Bytecode.cpp.
  let useCustomPropertiesEncoding = 1;
}

#endif // QFUSE_BASE_TD
