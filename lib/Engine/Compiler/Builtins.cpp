//===- Builtins.cpp - What LLVM expects of a compiler runtime -------------===//
//
// Where the CPU has no instruction for something, LLVM calls a function of
// libgcc or compiler-rt. Every libgcc has those for wide integers and wide
// floats. The ones for f16 came with GCC 12 and the ones for bf16 with GCC 13,
// so a model carries its own.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

// These touch a 16-bit float only to cast its bits, since anything else might
// call them again.

/// Rounds to even by adding just under half a step, and the last kept bit.
static constexpr char kBF16[] = R"(
define internal bfloat @__truncsfbf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %kept = lshr i32 %bits, 16
  %last = and i32 %kept, 1
  %bias = add i32 %last, u0x7fff
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %quiet = or i32 %kept, u0x40
  %isNaN = fcmp uno float %x, 0.0
  %chosen = select i1 %isNaN, i32 %quiet, i32 %rounded
  %narrow = trunc i32 %chosen to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
})";

/// A subnormal f16 counts steps of 2^-24, which is the last bit of 0.5 in f32.
/// A normal one has an exponent that is 112 lower than f32's.
static constexpr char kF16[] = R"(
define internal half @__truncsfhf2(float %x) nounwind {
  %bits = bitcast float %x to i32
  %size = and i32 %bits, u0x7fffffff
  %positive = bitcast i32 %size to float
  %aligned = fadd float %positive, 0.5
  %alignedBits = bitcast float %aligned to i32
  %subnormal = and i32 %alignedBits, u0x7ff

  %kept = lshr i32 %size, 13
  %last = and i32 %kept, 1
  %bias = add i32 %last, u0xfff
  %rebased = sub i32 %size, u0x38000000
  %sum = add i32 %rebased, %bias
  %rounded = lshr i32 %sum, 13
  %normal = call i32 @llvm.umin(i32 %rounded, i32 u0x7c00)

  %payload = and i32 %kept, u0x3ff
  %quiet = or i32 %payload, u0x7e00
  %isSmall = icmp ult i32 %size, u0x38800000
  %isNaN = icmp ugt i32 %size, u0x7f800000
  %number = select i1 %isSmall, i32 %subnormal, i32 %normal
  %chosen = select i1 %isNaN, i32 %quiet, i32 %number
  %upper = lshr i32 %bits, 16
  %sign = and i32 %upper, u0x8000
  %signed = or i32 %chosen, %sign
  %narrow = trunc i32 %signed to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

define internal float @__extendhfsf2(half %x) nounwind {
  %narrow = bitcast half %x to i16
  %bits = zext i16 %narrow to i32
  %size = and i32 %bits, u0x7fff
  %steps = sitofp i32 %size to float
  %scaled = fmul float %steps, 0x3E70000000000000
  %subnormal = bitcast float %scaled to i32

  %moved = shl i32 %size, 13
  %normal = add i32 %moved, u0x38000000
  %special = or i32 %moved, u0x7f800000
  %isSmall = icmp ult i32 %size, u0x400
  %isSpecial = icmp uge i32 %size, u0x7c00
  %finite = select i1 %isSmall, i32 %subnormal, i32 %normal
  %chosen = select i1 %isSpecial, i32 %special, i32 %finite
  %upper = shl i32 %bits, 16
  %sign = and i32 %upper, u0x80000000
  %signed = or i32 %chosen, %sign
  %result = bitcast i32 %signed to float
  ret float %result
})";

/// Between the 16-bit type {0} and the wide type {2}, which libgcc calls {1}
/// and {3}. The step to f32 rounds to odd, so that the second step gives what a
/// single one would.
static constexpr char kFromWide[] = R"(
define internal {0} @__trunc{3}{1}2({2} %x) nounwind {{
  %near = fptrunc {2} %x to float
  %back = fpext float %near to {2}
  %isInexact = fcmp one {2} %back, %x
  %size = call {2} @llvm.fabs({2} %x)
  %backSize = call {2} @llvm.fabs({2} %back)
  %isAway = fcmp ogt {2} %backSize, %size
  %bits = bitcast float %near to i32
  %step = zext i1 %isAway to i32
  %sticky = zext i1 %isInexact to i32
  %towardZero = sub i32 %bits, %step
  %oddBits = or i32 %towardZero, %sticky
  %odd = bitcast i32 %oddBits to float
  %result = call {0} @__truncsf{1}2(float %odd)
  ret {0} %result
})";

/// From f16 to the wide type {0}, which libgcc calls {1}. A bf16 only shifts.
static constexpr char kToWide[] = R"(
define internal {0} @__extendhf{1}2(half %x) nounwind {{
  %single = call float @__extendhfsf2(half %x)
  %result = fpext float %single to {0}
  ret {0} %result
})";

static SmallDenseSet<unsigned> findTypes(Module &code) {
  SmallDenseSet<unsigned> types;
  for (Function &function : code) {
    for (Instruction &instruction : instructions(function)) {
      types.insert(instruction.getType()->getScalarType()->getTypeID());
      for (Value *operand : instruction.operands())
        types.insert(operand->getType()->getScalarType()->getTypeID());
    }
  }
  return types;
}

Error mlir::qfuse::addBuiltins(Module &code) {
  using llvm::Type;
  SmallDenseSet<unsigned> types = findTypes(code);
  bool hasF16 = types.contains(Type::HalfTyID);
  bool hasBF16 = types.contains(Type::BFloatTyID);
  if (!hasF16 && !hasBF16)
    return Error::success();
  std::string text = std::string(hasF16 ? kF16 : "") + (hasBF16 ? kBF16 : "");
  for (auto [id, type, mode] :
       {std::tuple(Type::DoubleTyID, "double", "df"),
        std::tuple(Type::X86_FP80TyID, "x86_fp80", "xf"),
        std::tuple(Type::FP128TyID, "fp128", "tf")}) {
    // LLVM converts wide integers by way of f64.
    if (id != Type::DoubleTyID && !types.contains(id))
      continue;
    if (hasF16)
      text += formatv(kFromWide, "half", "hf", type, mode).str() +
              formatv(kToWide, type, mode).str();
    if (hasBF16)
      text += formatv(kFromWide, "bfloat", "bf", type, mode).str();
  }
  code.getContext().setDiscardValueNames(false);
  SMDiagnostic fault;
  if (parseAssemblyInto(MemoryBufferRef(text, "builtins"), &code, nullptr,
                        fault))
    return createStringError(fault.getMessage());
  return Error::success();
}
