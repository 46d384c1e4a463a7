//===- Scope.cpp - What the patterns of one run share ---------------------===//

#include "Support/Diagnostics.h"
#include "qfuse/Dialect/QFuse/Transforms/Fusion.h"

using namespace mlir;
using namespace mlir::qfuse;

// DRR and PDL give a constraint no way to reach the pass that runs it.
static thread_local FusionScope *current = nullptr;

FusionScope::FusionScope() : outer(std::exchange(current, this)) {}
FusionScope::~FusionScope() { current = outer; }
FusionScope *FusionScope::getCurrent() { return current; }

bool qfuse::passes(const Verdict &verdict) {
  if (verdict.isAccepted() || !current)
    return verdict.isAccepted();
  current->refused = true;
  if (current->attempt)
    current->attempt->reasons.push_back(verdict.getReason());
  return false;
}

void qfuse::countApplication(StringRef fusion) {
  if (current)
    ++current->applications[fusion.str()];
}

std::string qfuse::describe(Operation *op) {
  std::string place = describeLocation(op->getLoc());
  if (op->getLoc()->findInstanceOf<NameLoc>())
    return place;
  return (op->getName().getStringRef() + " at " + place).str();
}
