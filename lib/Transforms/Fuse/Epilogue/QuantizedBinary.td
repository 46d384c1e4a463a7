//===- QuantizedBinary.td - Sums and products of 8-bit tensors --*- tablegen -*-===//

include "Transforms/Guards/Quantization.td"

#ifdef ADD
defvar Step = QFuse_AddOp;
defvar Fused = QFuse_QuantizedAddOp;
#else
defvar Step = QFuse_MulOp;
defvar Fused = QFuse_QuantizedMulOp;
#endif

def IsComputed : Matcher<"!isConstant($0) || !isConstant($1)", "is not a constant">;
def NoActivation : NativeCodeCall<"ActivationAttr()">;
def ActivationOf : NativeCodeCall<"getActivation($0.getDefiningOp())">;

defvar Real = (Step:$real
    (QFuse_DequantizeOp:$left $lhs, $lhsScale, $lhsZero, $lhsAxis),
    (QFuse_DequantizeOp:$right $rhs, $rhsScale, $rhsZero, $rhsAxis));

class Binary<dag input, dag activation, list<dag> uses> : Pat<
    (QFuse_QuantizeOp:$root input, $scale, $zero, $axis),
    (Fused $lhs, $lhsScale, $lhsZero, $rhs, $rhsScale, $rhsZero, $scale, $zero,
           $lhsAxis, $rhsAxis, $axis, activation),
    !listconcat([(IsComputed $lhs, $rhs)], uses,
                [(TakesInt8 $left), (TakesInt8 $right), (TakesInt8 $root)])>;

class Activated<dag input> : Binary<input, (ActivationOf $activated),
    [(IsOnlyUsedBy<"the float result"> $real, $activated),
     (IsOnlyUsedBy<"the activation's result"> $activated, $root)]>;

def Plain : Binary<Real, (NoActivation),
                   [(IsOnlyUsedBy<"the float result"> $real, $root)]>;
def Clamped : Activated<(QFuse_ClampOp:$activated Real, $_, $_)>;
def WithActivation : Activated<(QFuse_ActivationOp:$activated Real, $_)>;
