//===- Blocked.td - What reads blocked weights as they are -*- tablegen -*-===//

include "qfuse/Dialect/QFuse/IR/Blocked/BlockedOps.td"
include "qfuse/Dialect/QFuse/Transforms/Guards.td"

defvar Weights = (QFuse_BlockedDequantizeOp:$weights $_, $_, $_, $_, $_, $_);

def HasKernelBlocks : Guard<"hasKernelBlocks(weightsOf($0))", "has blocks that kernels take">;

#ifdef MATMUL
def HasBlocksAlongSum : Guard<"refuseBlocksAcrossSum()", "never holds">;
def SwapsAxes : Matcher<"$0.getDefiningOp<TransposeOp>().getPermutation()[0] == 1", "is no identity">;
def Multiplied : NativeCodeCall<"multiply($_builder, $0, $1, $2)">;

def Product : Pat<(QFuse_MatMulOp:$root $x, (QFuse_TransposeOp:$turned Weights, $_)),
    (Multiplied $root, $x, $weights),
    [(SwapsAxes $turned), (HasKernelBlocks $weights), (HasKernel $x),
     (HasKernel $weights)]>;

def HasNoResidual : Matcher<"!$0.getDefiningOp<FusedMatMulOp>().getResidual()", "has no residual">;

// Frontends give a layer on 16-bit floats its bias at once.
def Layer : Pat<
    (QFuse_FusedMatMulOp:$root $x, (QFuse_TransposeOp:$turned Weights, $_), $_, $_, $_),
    (Multiplied $root, $x, $weights),
    [(SwapsAxes $turned), (HasNoResidual $root), (HasKernelBlocks $weights),
     (HasKernel $x), (HasKernel $weights)]>;

def KeepsMatrix : Matcher<"keepsMatrix($0, $1)", "only prepends axes">;
def MultipliedOnTheLeft : NativeCodeCall<"multiplyOnTheLeft($_builder, $0, $1, $2)">;

class OnTheLeft<dag lhs, list<dag> matchers = []> : Pat<
    (QFuse_MatMulOp:$root lhs, $x), (MultipliedOnTheLeft $root, $x, $weights),
    !listconcat(matchers, [(HaveSameRank $x, $root), (HasKernelBlocks $weights),
                           (HasKernel $x), (HasKernel $weights)])>;
def MatrixOnTheLeft : OnTheLeft<Weights>;
def BatchOnTheLeft : OnTheLeft<(QFuse_ReshapeOp:$raised Weights, $_, $_),
                               [(KeepsMatrix $raised, $weights)]>;

def MissBlocksAcrossSum : Pat<(QFuse_MatMulOp $x, Weights),
    (replaceWithValue $x), [(HasBlocksAlongSum $weights)]>;
#endif

#ifdef GATHER
def PicksRows : Guard<"picksRows($0)", "gathers along axis 0">;
def Gathered : NativeCodeCall<"gather($_builder, $0, $1, $2)">;

def Lookup : Pat<(QFuse_GatherOp:$root Weights, $indices, $_),
    (Gathered $root, $indices, $weights),
    [(PicksRows $root), (HasKernelBlocks $weights), (HasKernel $weights)]>;
#endif

defvar Blocked = (QFuse_BlockedMatMulOp:$product
    $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_);

class Lacks<string part> : Matcher<"!partsOf($0)." # part, "lacks a part">;

#ifdef EPILOGUE
def IsResidual : Matcher<"isResidual($0, $1)", "is a tensor of the product's rank">;

def WithBias : NativeCodeCall<"withBias($_builder, $0, $1, $2)">;
def WithResidual : NativeCodeCall<"withResidual($_builder, $0, $1, $2)">;
def WithActivation : NativeCodeCall<"withActivation($_builder, $0, $1)">;

class Absorb<dag source, dag result, list<dag> matchers = [], int benefit = 0>
    : Pat<source, result,
          !listconcat([(Lacks<"activation"> $product), (Lacks<"gated"> $product)],
                      matchers, [(IsOnlyUsedBy<"the product"> $product, $root)]),
          [], (addBenefit benefit)>;

def Bias : Absorb<(QFuse_AddOp:$root Blocked, $bias),
    (WithBias $product, $root, $bias),
    [(Lacks<"bias"> $product), (Lacks<"residual"> $product),
     (IsRowVector $bias, $product)], 2>;

class Residual<dag source, int benefit> : Absorb<source,
    (WithResidual $product, $root, $other),
    [(Lacks<"residual"> $product), (IsResidual $other, $product)], benefit>;
def ResidualOnTheRight : Residual<(QFuse_AddOp:$root Blocked, $other), 1>;
def ResidualOnTheLeft : Residual<(QFuse_AddOp:$root $other, Blocked), 0>;

class Activate<dag source> : Absorb<source, (WithActivation $product, $root)>;
def Clamp : Activate<(QFuse_ClampOp:$root Blocked, $_, $_)>;
def Activation : Activate<(QFuse_ActivationOp:$root Blocked, $_)>;
def Sigmoid : Activate<(QFuse_SigmoidOp:$root Blocked)>;
def Tanh : Activate<(QFuse_TanhOp:$root Blocked)>;
#endif

#ifdef GATE
defvar Gate = (QFuse_BlockedMatMulOp:$gate
    $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_, $_);

def IsGateOf : Matcher<"isGateOf($0, $1)", "is an activated product of one input">;
def CanShareKernel : Guard<"canShareKernel($0, $1)", "have one size and format">;
def Gated : NativeCodeCall<"gated($_builder, $0, $1, $2)">;

class GatedProduct<dag source> : Pat<source, (Gated $root, $gate, $product),
    [(Lacks<"activation"> $product), (IsGateOf $gate, $product),
     (CanShareKernel $gate, $product), (IsOnlyUsedBy<"the gate"> $gate, $root),
     (IsOnlyUsedBy<"the product"> $product, $root)]>;
def GateOnTheLeft : GatedProduct<(QFuse_MulOp:$root Gate, Blocked)>;
def GateOnTheRight : GatedProduct<(QFuse_MulOp:$root Blocked, Gate)>;
#endif
