//===- Gated.td - The gate of a feed-forward layer ---------*- tablegen -*-===//
//
// The activation has become the epilogue of the gate's product by now. Taken
// out again, it lets `merge_projections` make one product of the two.
//
//===----------------------------------------------------------------------===//

include "mlir/Dialect/Tensor/IR/TensorOps.td"
include "qfuse/Dialect/QFuse/IR/Decoder/DecoderOps.td"
include "qfuse/Dialect/QFuse/Transforms/Guards.td"

def OnlyActivates : Matcher<"onlyActivates($0)", "has an activation and no residual">;
def IsLinear : Matcher<"isLinear($0)", "has at most a bias">;
def HaveSameShape : Guard<"haveSameShape($0, $1)", "have one shape">;
def HaveConstantWeights : Guard<"haveConstantWeights($0, $1)", "can be merged">;

def GateOfProducts : NativeCodeCall<"gateProducts($_builder, $0, $1, $2)">;
def GateOfHalves : NativeCodeCall<"createGated($_builder, $0, $1, $2, $3)">;

class TwoProducts<dag source> : Pat<source, (GateOfProducts $root, $gate, $up),
    [(OnlyActivates $gate), (IsLinear $up), (HaveSameShape $gate, $up),
     (HaveConstantWeights $gate, $up), (IsOnlyUsedBy<"the gate"> $gate, $root),
     (IsOnlyUsedBy<"the product that is gated"> $up, $root), (HasKernel $root)]>;

defvar Gate = (QFuse_FusedMatMulOp:$gate $x, $_, $_, $_, $_);
foreach Up = [(QFuse_MatMulOp:$up $x, $_),
              (QFuse_FusedMatMulOp:$up $x, $_, $_, $_, $_)] in {
  def : TwoProducts<(QFuse_MulOp:$root Gate, Up)>;
  def : TwoProducts<(QFuse_MulOp:$root Up, Gate)>;
}

// Some models have the one product already, and split its result.
def : Pat<
    (QFuse_MulOp:$root (either
        (QFuse_ActivationOp:$activated
            (Tensor_ExtractSliceOp:$gate $whole, $_, $_, $_, $_, $_, $_), $function),
        (Tensor_ExtractSliceOp:$up $whole, $_, $_, $_, $_, $_, $_))),
    (GateOfHalves $root, $gate, $up, $function),
    [(HaveSameRank $gate, $up), (HaveSameShape $gate, $up),
     (IsOnlyUsedBy<"the gate"> $activated, $root), (HasKernel $root)]>;
