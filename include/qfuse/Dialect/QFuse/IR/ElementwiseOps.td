//===- ElementwiseOps.td - Elementwise primitives ----------*- tablegen -*-===//

#ifndef QFUSE_ELEMENTWISE_OPS_TD
#define QFUSE_ELEMENTWISE_OPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "qfuse/Dialect/QFuse/IR/QFuseAttributes.td"
include "qfuse/Dialect/QFuse/IR/QFuseInterfaces.td"

defvar QFuse_PointwiseExtents = [{
  ::mlir::qfuse::ExtentRules $cppClass::inferExtents(Adaptor adaptor) {
    return ::mlir::qfuse::broadcastRules(adaptor.getOperands());
  }
}];
defvar QFuse_BoolElement = "::mlir::IntegerType::get(context, 1)";

class QFuse_PointwiseOp<string mnemonic, list<Trait> traits = [],
    string element = "::mlir::getElementTypeOrSelf(adaptor.getOperands().back())">
    : QFuse_InferredOp<mnemonic, !listconcat(traits, [QFuse_Pointwise]), element> {
  let extraClassDefinition = !strconcat(inferDefinitions,
      QFuse_PointwiseExtents);
  let hasVerifier = 0;
}

class QFuse_UnaryOp<string mnemonic, string text, Type type = QFuse_FloatTensor>
    : QFuse_PointwiseOp<mnemonic> {
  let summary = text;
  let arguments = (ins type:$input);
  let results = (outs type:$result);
}

class QFuse_BinaryOp<string mnemonic, string text, Type type = QFuse_NumberTensor>
    : QFuse_PointwiseOp<mnemonic, [SameOperandsElementType]> {
  let summary = text;
  let arguments = (ins type:$lhs, type:$rhs);
  let results = (outs type:$result);
}

def QFuse_NegOp : QFuse_UnaryOp<"neg", "Negation", QFuse_NumberTensor>;
def QFuse_ExpOp : QFuse_UnaryOp<"exp", "Exponential">;
def QFuse_SqrtOp : QFuse_UnaryOp<"sqrt", "Square root">;
def QFuse_ErfOp : QFuse_UnaryOp<"erf", "Error function">;
def QFuse_TanhOp : QFuse_UnaryOp<"tanh", "Hyperbolic tangent">;
def QFuse_SigmoidOp : QFuse_UnaryOp<"sigmoid", "1 / (1 + exp(-x))">;
def QFuse_NotOp : QFuse_UnaryOp<"not", "Logical negation", QFuse_BoolTensor>;

def QFuse_AddOp : QFuse_BinaryOp<"add", "Sum; integers wrap">;
def QFuse_SubOp : QFuse_BinaryOp<"sub", "Difference; integers wrap">;
def QFuse_MulOp : QFuse_BinaryOp<"mul", "Product; integers wrap">;
def QFuse_DivOp : QFuse_BinaryOp<"div",
    "Quotient; integers round toward zero, and give 0 for a divisor of 0">;
def QFuse_MaxOp : QFuse_BinaryOp<"max", "Maximum; NaN if either is NaN">;
def QFuse_MinOp : QFuse_BinaryOp<"min", "Minimum; NaN if either is NaN">;
def QFuse_PowOp : QFuse_BinaryOp<"pow", "Power", QFuse_FloatTensor>;
def QFuse_AndOp : QFuse_BinaryOp<"and", "Logical and", QFuse_BoolTensor>;
def QFuse_OrOp : QFuse_BinaryOp<"or", "Logical or", QFuse_BoolTensor>;

def QFuse_IsNaNOp : QFuse_PointwiseOp<"is_nan", [], QFuse_BoolElement> {
  let summary = "True where the input is NaN";
  let arguments = (ins QFuse_FloatTensor:$input);
  let results = (outs QFuse_BoolTensor:$result);
}

def QFuse_CompareOp
    : QFuse_PointwiseOp<"compare", [SameOperandsElementType], QFuse_BoolElement> {
  let summary = "Elementwise comparison";
  let description = [{
    Compares two tensors element by element, giving a boolean mask.

    With a NaN operand, `ne` is true and every other predicate is false.

    ```mlir
    %0 = qfuse.compare lt %a, %b : (tensor<4xf32>, tensor<f32>) -> tensor<4xi1>
    ```
  }];
  let arguments = (ins QFuse_Predicate:$predicate, QFuse_Tensor:$lhs,
                       QFuse_Tensor:$rhs);
  let results = (outs QFuse_BoolTensor:$result);
  let assemblyFormat = [{
    $predicate operands attr-dict `:` functional-type(operands, results)
  }];
}

def QFuse_SelectOp : QFuse_PointwiseOp<"select",
    [AllElementTypesMatch<["on_true", "on_false"]>]> {
  let summary = "`on_true` where the condition holds, else `on_false`";
  let arguments = (ins QFuse_BoolTensor:$condition, QFuse_Tensor:$on_true,
                       QFuse_Tensor:$on_false);
  let results = (outs QFuse_Tensor:$result);
}

def QFuse_ClampOp : QFuse_PointwiseOp<"clamp"> {
  let summary = "Clamp, or ReLU";
  let description = [{
    Limits each element to a range: `min(max(x, low), high)`. NaN stays NaN.

    ReLU is a clamp from 0 to infinity, which is what the bounds default to.

    ```mlir
    %relu = qfuse.clamp %x : (tensor<4xf32>) -> tensor<4xf32>
    %relu6 = qfuse.clamp %x high 6.0 : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins QFuse_FloatTensor:$input,
      DefaultValuedAttr<QFuse_DoubleAttr, "0.0">:$low,
      DefaultValuedAttr<QFuse_DoubleAttr,
                        "std::numeric_limits<double>::infinity()">:$high);
  let results = (outs QFuse_FloatTensor:$result);
  let assemblyFormat = [{
    $input (`low` $low^)? (`high` $high^)? attr-dict
    `:` functional-type(operands, results)
  }];
  let declarations = [{
    bool isRelu() {
      return getLow() == 0 && getHigh() == std::numeric_limits<double>::infinity();
    }
  }];
  let hasVerifier = 1;
}

def QFuse_CastOp : QFuse_ShapedOp<"cast", [QFuse_Pointwise]> {
  let summary = "Converts the element type";
  let description = [{
    Converts each element to the result's element type.

    To a float it rounds to nearest even. From a float to an integer it rounds
    toward zero and saturates, and NaN becomes 0. Between integers it wraps. To
    `i1` it tests for non-zero; from `i1` it gives 0 or 1.
  }];
  let arguments = (ins QFuse_Tensor:$input);
  let results = (outs QFuse_Tensor:$result);
  let extraClassDefinition = QFuse_PointwiseExtents;
  let hasVerifier = 0;
  let hasFolder = 1;
}

def QFuse_MapOp : QFuse_ShapedOp<"map", [QFuse_Pointwise, SingleBlock]> {
  let summary = "Any other elementwise function";
  let description = [{
    Applies a scalar function for which the dialect has no op, such as a sine,
    to each element.

    The body takes one element of each input and yields the result's. It has no
    side effects, and sees unsigned integers as signless ones.

    ```mlir
    %0 = qfuse.map %x : (tensor<4xf32>) -> tensor<4xf32> {
    ^bb0(%a: f32):
      %1 = math.sin %a : f32
      qfuse.yield %1 : f32
    }
    ```
  }];
  let arguments = (ins Variadic<QFuse_Tensor>:$inputs);
  let results = (outs QFuse_Tensor:$result);
  let regions = (region SizedRegion<1>:$region);
  let builders = [
    OpBuilder<(ins "::mlir::ValueRange":$inputs, "::mlir::Type":$elementType,
        "::llvm::function_ref<::mlir::Value(::mlir::OpBuilder &, "
        "::mlir::Location, ::mlir::ValueRange)>":$body)>,
  ];
  let assemblyFormat = [{
    $inputs attr-dict `:` functional-type(operands, results) $region
  }];
  let extraClassDefinition = QFuse_PointwiseExtents;
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def QFuse_YieldOp
    : QFuse_Op<"yield", [Pure, ReturnLike, Terminator, HasParent<"MapOp">]> {
  let summary = "Ends the body of a `qfuse.map`";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // QFUSE_ELEMENTWISE_OPS_TD
