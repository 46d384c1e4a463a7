//===- Natives.cpp - The C++ functions that PDL patterns call -------------===//

#include "qfuse/Dialect/QFuse/Transforms/Natives.h"

#include "UserKernels.h"
#include "UserPatterns.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

static bool isRelu(ClampOp clamp) { return clamp.isRelu(); }

static bool applies(MapOp map, StringRef name) {
  Block *body = map.getBody();
  Operation *op = body->back().getOperand(0).getDefiningOp();
  return op && op->getName().getStringRef() == name &&
         llvm::equal(op->getOperands(), body->getArguments());
}

static Verdict isOnlyUsedByOp(Value value, Operation *user, StringRef what) {
  return isOnlyUsedBy(value, user->getResults(), what);
}

static Value createScalarLike(PatternRewriter &rewriter, Value like,
                              double number) {
  Type element = getElementTypeOrSelf(like);
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({1u, 8u, 16u, 32u, 64u},
                          element.getIntOrFloatBitWidth()))
    return nullptr;
  return createScalar(rewriter, like.getLoc(), element, number);
}

void qfuse::addSharedNatives(Natives &natives) {
  natives.constraint("IsConstant", isConstant);
  natives.constraint("IsUniform", isUniform);
  natives.constraint("IsNumber", isNumber);
  natives.constraint("IsVectorAlong", isVectorAlong);
  natives.constraint("HaveSameRank", haveSameRank);
  natives.constraint("IsRelu", isRelu);
  natives.constraint("Applies", applies);
  natives.constraint("IsOnlyUsedBy", isOnlyUsedByOp);
  natives.constraint("HasKernel", hasKernel);
  natives.constraint("FitsInto", fitsInto);
  natives.constraint("IsAbout", isAbout);
  natives.builder("AsVector", createVector);
  natives.builder("Scalar", createScalarLike);
  addKernelNatives(natives);
}

const Natives &Natives::get() {
  static const Natives natives = [] {
    Natives table;
    addSharedNatives(table);
    for (const Fusion &fusion : getFusions())
      if (fusion.addNatives)
        fusion.addNatives(table);
    return table;
  }();
  return natives;
}

void Natives::bind(RewritePatternSet &patterns) const {
  PDLPatternModule &module = patterns.getPDLPatterns();
  for (const auto &entry : constraints)
    module.registerConstraintFunction(entry.getKey(),
                                      PDLConstraintFunction(entry.getValue()));
  for (const auto &entry : builders)
    module.registerRewriteFunction(entry.getKey(),
                                   PDLRewriteFunction(entry.getValue()));
}

template <typename T>
static bool readAs(PDLValue from, T &to) {
  if (!from || !from.isa<T>())
    return false;
  to = from.cast<T>();
  return true;
}

bool Natives::read(PDLValue from, Value &to) {
  return readAs(from, to) && isa<RankedTensorType>(to.getType());
}
bool Natives::read(PDLValue from, ValueRange &to) { return readAs(from, to); }
bool Natives::read(PDLValue from, Operation *&to) { return readAs(from, to); }
bool Natives::read(PDLValue from, Attribute &to) { return readAs(from, to); }

bool Natives::read(PDLValue from, int64_t &to) {
  IntegerAttr attribute;
  if (!read(from, attribute) || !attribute.getValue().isSignedIntN(64))
    return false;
  to = attribute.getValue().getSExtValue();
  return true;
}

bool Natives::read(PDLValue from, double &to) {
  if (int64_t integer = 0; read(from, integer)) {
    to = static_cast<double>(integer);
    return true;
  }
  FloatAttr attribute;
  if (!read(from, attribute))
    return false;
  to = attribute.getValueAsDouble();
  return true;
}

bool Natives::read(PDLValue from, StringRef &to) {
  StringAttr attribute;
  if (!read(from, attribute))
    return false;
  to = attribute.getValue();
  return true;
}
