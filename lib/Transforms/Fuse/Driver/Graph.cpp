//===- Graph.cpp - A Graphviz drawing of fusions and misses ---------------===//

#include "PatternSets.h"

#include "mlir/Interfaces/FunctionInterfaces.h"
#include "qfuse/Dialect/QFuse/IR/QFuseDialect.h"
#include "qfuse/Dialect/QFuse/Transforms/Guards.h"

using namespace mlir;
using namespace mlir::qfuse;

/// The most names that a fused op lists of the nodes that it replaced.
static constexpr size_t kMostNames = 12;

/// A quoted label in which every character of `lines` is only text.
static std::string quote(ArrayRef<std::string> lines) {
  std::string label = "\"";
  for (const std::string &line : lines) {
    for (char c : toUTF8(line)) {
      if (c == '"' || c == '\\')
        label += '\\';
      if (c == '&')
        label += "&amp;";
      else
        label += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
    label += "\\n";
  }
  return label + "\"";
}

/// The places of the ops that were fused into one at `loc`.
static SmallVector<std::string> getPlaces(Location loc) {
  auto fused = dyn_cast<FusedLoc>(loc);
  if (!fused)
    return {describeLocation(loc)};
  return llvm::map_to_vector(fused.getLocations().take_front(kMostNames),
                             describeLocation);
}

void qfuse::drawGraph(Operation *root, ArrayRef<LocatedMiss> misses,
                      raw_ostream &os) {
  DenseMap<Value, size_t> nodeOf;
  llvm::StringMap<size_t> nodeAt;
  size_t count = 0;
  auto addNode = [&](ArrayRef<std::string> lines, StringRef style) {
    os << "  n" << count << " [label=" << quote(lines) << style << "];\n";
    return count++;
  };

  os << "digraph qfuse {\n  node [shape=box, fontname=Helvetica];\n";
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto function = dyn_cast<FunctionOpInterface>(op)) {
      for (BlockArgument argument : function.getArguments()) {
        unsigned index = argument.getArgNumber();
        auto name = function.getArgAttrOfType<StringAttr>(
            index, QFuseDialect::kNameAttr);
        nodeOf[argument] =
            addNode(name ? name.str() : "input " + std::to_string(index),
                    ", shape=ellipse");
      }
    }
    bool isReturn = op->hasTrait<OpTrait::ReturnLike>() &&
                    isa<FunctionOpInterface>(op->getParentOp());
    if (!isReturn &&
        (llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
         isConstant(op->getResult(0))))
      return;
    SmallVector<std::string> lines = getPlaces(op->getLoc());
    size_t node = count;
    for (const std::string &place : lines)
      nodeAt[place] = node;
    lines.insert(lines.begin(), op->getName().getStringRef().str());
    addNode(lines, isa<FusedOpInterface>(op)
                       ? ", style=filled, fillcolor=palegreen"
                       : "");
    for (Value result : op->getResults())
      nodeOf[result] = node;
    for (Value operand : op->getOperands())
      if (auto from = nodeOf.find(operand); from != nodeOf.end())
        os << "  n" << from->second << " -> n" << node << ";\n";
  });
  for (const LocatedMiss &located : misses) {
    const Miss &miss = located.miss;
    size_t note =
        addNode({"missed " + miss.fusion + " at " + miss.location, miss.reason},
                ", shape=note, style=filled, fillcolor=mistyrose");
    if (auto at = nodeAt.find(miss.location); at != nodeAt.end())
      os << "  n" << note << " -> n" << at->second
         << " [style=dashed, color=red];\n";
  }
  os << "}\n";
}
