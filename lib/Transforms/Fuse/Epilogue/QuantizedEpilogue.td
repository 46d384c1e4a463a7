//===- QuantizedEpilogue.td - What an 8-bit product takes in --*- tablegen -*-===//

include "Transforms/Guards/Quantization.td"

def IsResidual : Matcher<"$0 != $1 && haveSameRank($0, $1)", "has the product's rank">;
// Dynamic quantization needs the whole product for its scale: that is no miss.
def IsNotMeasured : Matcher<"llvm::none_of($0.getUsers(), llvm::IsaPred<ReduceOp>)",
                            "gives no scale">;
def KeepsWindows : Guard<"keepsWindows($0, $1)", "keeps a convolution's extents">;
def RequantizesColumns
    : Guard<"requantizesColumns($0)", "has one scale for each column at most">;

def WithBias : NativeCodeCall<"withBias($_builder, $0, $1, $2)">;
def WithResidual : NativeCodeCall<"withResidual($_builder, $0, $1, $2)">;
def WithQuantizedResidual
    : NativeCodeCall<"withResidual($_builder, $0, $1, $2, $3, $4)">;
def WithActivation : NativeCodeCall<"withActivation($_builder, $0, $1)">;
def Requantized : NativeCodeCall<"requantize($_builder, $0, $1, $2, $3)">;

defvar Dequantized = (QFuse_DequantizeOp:$other $integers, $scale, $zero, $_);

multiclass Addend<dag plain, dag quantized> {
  def Bias : Absorb<plain, (WithBias $product, $root, $other), "Bias",
      [(IsRowVector $other, $product)], [], 8>;
  def QuantizedResidual : Absorb<quantized,
      (WithQuantizedResidual $product, $root, $integers, $scale, $zero), "Residual",
      [(IsResidual $other, $product), (IsInt8Step $other), (IsPerTensor $other)],
      [(KeepsWindows $other, $product)], 1>;
  def Residual : Absorb<plain, (WithResidual $product, $root, $other), "Residual",
      [(IsResidual $other, $product)], [(KeepsWindows $other, $product)]>;
}
defm Right : Addend<(QFuse_AddOp:$root Quantized, $other),
                    (QFuse_AddOp:$root Quantized, Dequantized)>;
defm Left : Addend<(QFuse_AddOp:$root $other, Quantized),
                   (QFuse_AddOp:$root Dequantized, Quantized)>;

class Activate<dag source>
    : Absorb<source, (WithActivation $product, $root), "Activation">;
def Clamp : Activate<(QFuse_ClampOp:$root Quantized, $_, $_)>;
def Activation : Activate<(QFuse_ActivationOp:$root Quantized, $_)>;
def Sigmoid : Activate<(QFuse_SigmoidOp:$root Quantized)>;
def Tanh : Activate<(QFuse_TanhOp:$root Quantized)>;

def Requantize : Absorb<(QFuse_QuantizeOp:$root Quantized, $scale, $zero, $_),
    (Requantized $product, $root, $scale, $zero), "Requantize",
    [(IsNotMeasured $product)],
    [(TakesInt8 $root), (RequantizesColumns $root)]>;
