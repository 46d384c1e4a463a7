//===- QFuseAttributes.td - Enums and attributes -----------*- tablegen -*-===//

#ifndef QFUSE_ATTRIBUTES_TD
#define QFUSE_ATTRIBUTES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "qfuse/Dialect/QFuse/IR/QFuseBase.td"

class QFuse_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::mlir::qfuse";
}

def QFuse_Predicate : QFuse_Enum<"Predicate", "comparison", [
  I32EnumAttrCase<"Eq", 0, "eq">, I32EnumAttrCase<"Ne", 1, "ne">,
  I32EnumAttrCase<"Lt", 2, "lt">, I32EnumAttrCase<"Le", 3, "le">,
  I32EnumAttrCase<"Gt", 4, "gt">, I32EnumAttrCase<"Ge", 5, "ge">]>;

def QFuse_ReduceKind : QFuse_Enum<"ReduceKind", "reduction", [
  I32EnumAttrCase<"Sum", 0, "sum">, I32EnumAttrCase<"Mean", 1, "mean">,
  I32EnumAttrCase<"Max", 2, "max">, I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Product", 4, "product">]>;

def QFuse_PoolKind : QFuse_Enum<"PoolKind", "pooling", [
  I32EnumAttrCase<"Max", 0, "max">,
  I32EnumAttrCase<"Average", 1, "average">,
  I32EnumAttrCase<"AverageWithPadding", 2, "average_with_padding">]>;

def QFuse_ActivationKind : QFuse_Enum<"ActivationKind", "activation", [
  I32EnumAttrCase<"Relu", 0, "relu">,
  I32EnumAttrCase<"Clamp", 1, "clamp">,
  I32EnumAttrCase<"LeakyRelu", 2, "leaky_relu">,
  I32EnumAttrCase<"Gelu", 3, "gelu">,
  I32EnumAttrCase<"GeluTanh", 4, "gelu_tanh">,
  I32EnumAttrCase<"Sigmoid", 5, "sigmoid">,
  I32EnumAttrCase<"Tanh", 6, "tanh">,
  I32EnumAttrCase<"Silu", 7, "silu">,
  I32EnumAttrCase<"HardSigmoid", 8, "hard_sigmoid">,
  I32EnumAttrCase<"HardSwish", 9, "hard_swish">]> {
  let genSpecializedAttr = 0;
}

def QFuse_ScoreStepKind : QFuse_Enum<"ScoreStepKind", "step on scores", [
  I32EnumAttrCase<"Scale", 0, "scale">, I32EnumAttrCase<"Add", 1, "add">,
  I32EnumAttrCase<"Keep", 2, "keep">, I32EnumAttrCase<"Causal", 3, "causal">,
  I32EnumAttrCase<"Tanh", 4, "tanh">, I32EnumAttrCase<"Round", 5, "round">]> {
  let genSpecializedAttr = 0;
}

def QFuse_ActivationAttr : AttrDef<QFuse_Dialect, "Activation"> {
  let mnemonic = "activation";
  let summary = "An activation function and its parameters";
  let description = [{
    Names the activation that `qfuse.activation` or a fused layer applies.

    | written | value at x |
    |---|---|
    | `<relu>` | max(x, 0) |
    | `<clamp, alpha, beta>` | min(max(x, alpha), beta) |
    | `<leaky_relu, alpha>` | x if x ≥ 0, else alpha·x |
    | `<gelu>` | x/2 · (1 + erf(x/√2)) |
    | `<gelu_tanh>` | x/2 · (1 + tanh(√(2/π) · (x + 0.044715·x³))) |
    | `<sigmoid>`, `<tanh>` | as named |
    | `<silu>` | x · sigmoid(x) |
    | `<hard_sigmoid, alpha, beta>` | min(max(alpha·x + beta, 0), 1) |
    | `<hard_swish, alpha, beta>` | x · hard_sigmoid(x) |
  }];
  let parameters = (ins "ActivationKind":$kind,
                        APFloatParameter<"">:$alphaValue,
                        APFloatParameter<"">:$betaValue);
  let builders = [
    AttrBuilder<(ins "ActivationKind":$kind, CArg<"double", "0">:$alpha,
                     CArg<"double", "0">:$beta), [{
      return $_get($_ctxt, kind, ::llvm::APFloat(alpha), ::llvm::APFloat(beta));
    }]>,
  ];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    double getAlpha() const { return getAlphaValue().convertToDouble(); }
    double getBeta() const { return getBetaValue().convertToDouble(); }
  }];
}

def QFuse_ScoreStepAttr : AttrDef<QFuse_Dialect, "ScoreStep"> {
  let mnemonic = "score_step";
  let summary = "A scale, mask or soft cap on attention scores";
  let description = [{
    Records one operation between the scores and their softmax. An op lists its
    steps in the order that the model wrote them, so that masked rows come out
    as they would unfused.

    A step has one operand `t`, which broadcasts with the scores `s`.

    | written | operand | new scores |
    |---|---|---|
    | `scale %t` | float | s · t |
    | `add %t` | float | s + t |
    | `keep %t else fill` | boolean or integer | s where t is not 0, else fill |
    | `causal %t else fill` | `tensor<i64>` | s where key ≤ query + t, else fill |
    | `tanh %t` | float | tanh(s) · t |
    | `round %t from fill` | float of rank 0 | s quantized to the 256 multiples of t that start at fill · t |
  }];
  let parameters = (ins "ScoreStepKind":$kind, APFloatParameter<"">:$fillValue);
  let builders = [
    AttrBuilder<(ins "ScoreStepKind":$kind, CArg<"double", "0">:$fill), [{
      return $_get($_ctxt, kind, ::llvm::APFloat(fill));
    }]>,
  ];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    double getFill() const { return getFillValue().convertToDouble(); }
    bool hasFill() const { return !getFillKeyword().empty(); }
    ::llvm::StringRef getFillKeyword() const {
      if (getKind() == ScoreStepKind::Keep || getKind() == ScoreStepKind::Causal)
        return "else";
      return getKind() == ScoreStepKind::Round ? "from" : "";
    }
  }];
}

def QFuse_ScoreStepsAttr
    : TypedArrayAttrBase<QFuse_ScoreStepAttr, "steps on scores">;

#endif // QFUSE_ATTRIBUTES_TD
