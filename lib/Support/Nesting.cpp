//===- Nesting.cpp - Limits on how deeply IR nests ------------------------===//
//
// Nothing here recurses, since the IR may be too deep for the stack.
//
//===----------------------------------------------------------------------===//

#include "MLIRInput.h"
#include "mlir/IR/Operation.h"

using namespace mlir;
using namespace mlir::qfuse;

namespace {
/// Measures attributes and types, each once.
class Depths {
public:
  using Element = llvm::PointerUnion<Attribute, Type>;

  int of(Element root) {
    SmallVector<Element> pending = {root};
    while (!pending.empty()) {
      Element element = pending.back();
      // A recursive type meets itself while its depth is still 0.
      bool measured = known[element] != 0;
      size_t waiting = pending.size();
      int deepest = 0;
      auto visit = [&](Element part) {
        if (auto found = known.find(part); found != known.end())
          deepest = std::max(deepest, found->second);
        else
          pending.push_back(part);
      };
      if (!measured) {
        if (auto attribute = dyn_cast<Attribute>(element))
          attribute.walkImmediateSubElements(visit, visit);
        else
          cast<Type>(element).walkImmediateSubElements(visit, visit);
        if (pending.size() > waiting)
          continue;
        known[element] = deepest + 1;
      }
      pending.pop_back();
    }
    return known[root];
  }

  int of(Operation *op) {
    int depth =
        std::max(of(op->getAttrDictionary()), of(Attribute(op->getLoc())));
    for (Type type : op->getResultTypes())
      depth = std::max(depth, of(type));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        for (BlockArgument argument : block.getArguments())
          depth = std::max({depth, of(argument.getType()),
                            of(Attribute(argument.getLoc()))});
    return depth;
  }

private:
  DenseMap<Element, int> known;
};
} // namespace

llvm::Error mlir::qfuse::refuseDeepNesting(Block &top) {
  // Each op comes after its parent.
  SmallVector<std::pair<Operation *, int>> ops;
  for (Operation &op : top)
    ops.push_back({&op, 1});
  Depths depths;
  int deepestOp = 0, deepestAttribute = 0;
  for (size_t next = 0; next < ops.size(); ++next) {
    auto [op, depth] = ops[next];
    deepestOp = depth;
    deepestAttribute = std::max(deepestAttribute, depths.of(op));
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        ops.push_back({&inner, depth + 1});
  }
  // Text may omit its module, and puts ops within the innermost brackets.
  bool deepRegions = deepestOp > kMaxBracketNesting + 2;
  if (!deepRegions && deepestAttribute <= kMaxAliasNesting + kMaxBracketNesting)
    return llvm::Error::success();
  for (auto [op, depth] : llvm::reverse(ops)) {
    op->dropAllDefinedValueUses();
    op->erase();
  }
  return deepRegions
             ? llvm::createStringError("regions are nested more than %d deep",
                                       kMaxBracketNesting)
             : llvm::createStringError(
                   "an attribute or a type is nested more than %d deep",
                   kMaxAliasNesting);
}
