//===- MergeLoops.cpp - Elementwise loops with several results ------------===//

#include "MergeLoops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::qfuse;
using linalg::GenericOp;

/// True if `loop` computes each element of its results once, in their order.
static bool isElementwise(GenericOp loop) {
  return loop.hasPureTensorSemantics() && loop.isAllParallelLoops() &&
         isMemoryEffectFree(loop) &&
         llvm::all_of(loop.getDpsInitsMutable(), [&](OpOperand &init) {
           return loop.getMatchingIndexingMap(&init).isIdentity() &&
                  !loop.payloadUsesValueFromOperand(&init);
         });
}

/// True if `consumer` reads `producer` element by element, and all other
/// readers are loops that come later: those that are not `visited` yet.
static bool canMerge(GenericOp producer, GenericOp consumer,
                     const DenseSet<Operation *> &visited) {
  if (producer->getBlock() != consumer->getBlock() ||
      producer->getNumOperands() + consumer->getNumOperands() > kMaxOperands ||
      producer.getBody()->getOperations().size() +
              consumer.getBody()->getOperations().size() >
          kMaxBodyOps ||
      !isElementwise(producer) || !isElementwise(consumer) ||
      producer.getStaticLoopRanges() != consumer.getStaticLoopRanges() ||
      llvm::hasNItemsOrMore(producer->getUses(), kMaxOperands))
    return false;
  return llvm::all_of(producer->getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (user == consumer)
      return consumer.isDpsInput(&use) &&
             consumer.getMatchingIndexingMap(&use).isIdentity();
    return isa<GenericOp>(user) && user->getBlock() == consumer->getBlock() &&
           !visited.contains(user);
  });
}

/// Replaces both loops by one, in the place of `consumer`.
static GenericOp merge(GenericOp producer, GenericOp consumer) {
  SmallVector<OpOperand *> inputs;
  SmallVector<Value> operands, inits;
  SmallVector<OpResult> results;
  SmallVector<AffineMap> maps;
  for (GenericOp loop : {producer, consumer}) {
    for (OpOperand *input : loop.getDpsInputOperands()) {
      if (input->get().getDefiningOp() == producer)
        continue;
      inputs.push_back(input);
      operands.push_back(input->get());
      maps.push_back(loop.getMatchingIndexingMap(input));
    }
  }
  for (GenericOp loop : {producer, consumer}) {
    for (OpResult result : loop->getResults()) {
      if (loop == producer &&
          llvm::all_of(result.getUsers(),
                       [&](Operation *user) { return user == consumer; }))
        continue;
      results.push_back(result);
      inits.push_back(loop.getDpsInits()[result.getResultNumber()]);
      maps.push_back(loop.getIndexingMapMatchingResult(result));
    }
  }

  auto buildBody = [&](OpBuilder &builder, Location loc, ValueRange elements) {
    IRMapping mapping;
    auto getElement = [&](OpResult result) {
      Block *body = cast<GenericOp>(result.getOwner()).getBody();
      return mapping.lookupOrDefault(
          body->getTerminator()->getOperand(result.getResultNumber()));
    };
    for (auto [input, element] : llvm::zip(inputs, elements))
      mapping.map(
          cast<GenericOp>(input->getOwner()).getMatchingBlockArgument(input),
          element);
    for (GenericOp loop : {producer, consumer}) {
      for (OpOperand *input : loop.getDpsInputOperands())
        if (input->get().getDefiningOp() == producer)
          mapping.map(loop.getMatchingBlockArgument(input),
                      getElement(cast<OpResult>(input->get())));
      for (Operation &op : loop.getBody()->without_terminator())
        builder.clone(op, mapping);
    }
    linalg::YieldOp::create(builder, loc,
                            llvm::map_to_vector(results, getElement));
  };
  OpBuilder builder(consumer);
  auto merged = GenericOp::create(
      builder, consumer.getLoc(), ValueRange(inits).getTypes(), operands, inits,
      maps, consumer.getIteratorTypesArray(), buildBody);
  for (auto [result, fresh] : llvm::zip(results, merged.getResults()))
    result.replaceAllUsesWith(fresh);
  consumer.erase();
  producer.erase();
  return merged;
}

void qfuse::mergeSharedLoops(Block &block) {
  DenseSet<Operation *> visited;
  for (GenericOp loop : llvm::to_vector(block.getOps<GenericOp>())) {
    for (Value input : loop.getInputs()) {
      auto producer = input.getDefiningOp<GenericOp>();
      if (producer && canMerge(producer, loop, visited)) {
        visited.erase(producer);
        loop = merge(producer, loop);
        break;
      }
    }
    visited.insert(loop);
  }
}
