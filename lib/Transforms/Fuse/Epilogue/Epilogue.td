//===- Epilogue.td - What a product takes in after it ------*- tablegen -*-===//
//
// The same patterns serve a convolution and a matmul, bare or with part of an
// epilogue already. Each `product` is a dag that binds the op as $product.
//
//===----------------------------------------------------------------------===//

include "qfuse/Dialect/QFuse/Transforms/Guards.td"

defvar BareConv = (QFuse_ConvOp:$product $_, $_, $_, $_, $_, $_);
defvar FusedConv = (QFuse_FusedConvOp:$product $_, $_, $_, $_, $_, $_, $_, $_, $_);
defvar BareMatMul = (QFuse_MatMulOp:$product $_, $_);
defvar FusedMatMul = (QFuse_FusedMatMulOp:$product $_, $_, $_, $_, $_);

def IsFloat : Matcher<"getElementTypeOrSelf($0).isFloat()", "is a float">;
def HasNoResidual : Matcher<"!Product($0).residual", "has no residual yet">;
def HasNoActivation : Matcher<"!Product($0).activation", "has no activation yet">;
def IsBias : Matcher<"isBias($0, $1)", "has one element for each channel">;
def IsResidual : Matcher<"isResidual($0, $1)", "is a tensor of the product's rank">;
def IsPerChannel : Matcher<"isPerChannel($0, $1)", "is a scalar or a row vector">;
def IsNormOfChannels : Guard<"isOverChannels($0.getDefiningOp<BatchNormOp>())",
                             "normalizes the product's channels">;
def HasConstantWeights : Guard<"hasConstantWeights($0)", "has constant weights">;
def CanFold : Matcher<"hasConstantWeights($0).isAccepted()", "has constant weights">;
def MayComeEarlier : Matcher<"mayComeEarlier($0, $1)", "is harmless to reorder">;
def LooksLikeNorm : Matcher<"hasOneReader($0) || continuesAsNorm($1)",
                            "is no branch of an activation">;
def HasConstantParameters
    : Guard<"hasConstantParameters($0, $1)", "has constant parameters">;
def StaysInRange : Guard<"staysInRange($0, $1)", "neither overflows nor underflows">;
def KeepsDigits : Guard<"keepsDigits($0, $1)", "has no large terms that cancel">;
def KeepsWindows : Guard<"keepsWindows($0, $1)", "keeps a convolution's extents">;

def WithBias : NativeCodeCall<"withBias($_builder, $0, $1, $2)">;
def WithResidual : NativeCodeCall<"withResidual($_builder, $0, $1, $2)">;
def WithActivation : NativeCodeCall<"withActivation($_builder, $0, $1)">;
def Folded : NativeCodeCall<"foldAffine($_builder, $0, $1)">;

class Absorb<dag source, dag result, list<dag> matchers, list<dag> guards = [],
             int benefit = 0>
    : Pat<source, result,
          !listconcat([(IsFloat $product), (HasNoActivation $product)], matchers,
                      [(IsOnlyUsedBy<"the product"> $product, $root),
                       (HasKernel $product)], guards),
          [], (addBenefit benefit)>;

multiclass Epilogue<dag product> {
  def Bias : Absorb<(QFuse_AddOp:$root product, $bias),
                    (WithBias $product, $root, $bias),
                    [(IsBias $bias, $product), (MayComeEarlier $bias, $product)],
                    [], 2>;
  def Residual : Absorb<(QFuse_AddOp:$root product, $other),
                        (WithResidual $product, $root, $other),
                        [(HasNoResidual $product), (IsResidual $other, $product)],
                        [(KeepsWindows $other, $product)], 1>;
  def ResidualOnTheLeft
      : Absorb<(QFuse_AddOp:$root $other, product),
               (WithResidual $product, $root, $other),
               [(HasNoResidual $product), (IsResidual $other, $product)],
               [(KeepsWindows $other, $product)]>;
  def Clamp : Absorb<(QFuse_ClampOp:$root product, $_, $_),
                     (WithActivation $product, $root), []>;
  def Activation : Absorb<(QFuse_ActivationOp:$root product, $_),
                          (WithActivation $product, $root), []>;
  def Sigmoid : Absorb<(QFuse_SigmoidOp:$root product),
                       (WithActivation $product, $root), []>;
  def Tanh : Absorb<(QFuse_TanhOp:$root product),
                    (WithActivation $product, $root), []>;
}

// A norm, whole or in pieces, is folded into copies of the weights and the bias.
defvar FoldsAccurately = [(HasConstantParameters $root, $product),
                          (StaysInRange $root, $product),
                          (KeepsDigits $root, $product)];

class FoldPiece<Op piece, dag product> : Absorb<
    (piece:$root product, $vector), (Folded $product, $root),
    [(HasNoResidual $product), (CanFold $product), (IsConstant $vector),
     (IsPerChannel $vector, $product), (LooksLikeNorm $product, $root)],
    FoldsAccurately>;

multiclass FoldNorm<dag product> {
  def Norm : Absorb<
      (QFuse_BatchNormOp:$root product, $_, $_, $_, $_, $_, $_),
      (Folded $product, $root), [(HasNoResidual $product)],
      !listconcat([(IsNormOfChannels $root), (HasConstantWeights $product)],
                  FoldsAccurately)>;
  def Mean : FoldPiece<QFuse_SubOp, product>;
  def Factor : FoldPiece<QFuse_MulOp, product>;
  def Divisor : FoldPiece<QFuse_DivOp, product>;
}

#ifdef CONV_EPILOGUE
defm Conv : Epilogue<BareConv>;
defm LongerConv : Epilogue<FusedConv>;
#endif

#ifdef MATMUL_EPILOGUE
defm MatMul : Epilogue<BareMatMul>;
defm LongerMatMul : Epilogue<FusedMatMul>;
#endif

#ifdef FOLD_NORM
defm Conv : FoldNorm<BareConv>;
defm LongerConv : FoldNorm<FusedConv>;
defm MatMul : FoldNorm<BareMatMul>;
defm LongerMatMul : FoldNorm<FusedMatMul>;
#endif
