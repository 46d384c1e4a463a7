//===- Movement.cpp - Building the ops that move data ---------------------===//

#include "TensorBuilder.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace mlir::qfuse {

static bool areSame(ArrayRef<Index> lhs, ArrayRef<Index> rhs) {
  return std::equal(lhs.begin(), lhs.end(), rhs.begin(), rhs.end(),
                    [](Index a, Index b) { return a.isSame(b); });
}

static RankedTensorType typeOf(ArrayRef<OpFoldResult> sizes, Value like) {
  return getTensorType(like).clone(decomposeMixedValues(sizes).first);
}

Value TensorBuilder::reshape(Value input, ArrayRef<Index> to) {
  // A pattern looks only at the op that makes its operand, so it must not find
  // a chain of reshapes there.
  if (auto inner = input.getDefiningOp<ReshapeOp>();
      inner && task == Task::Rewrite)
    input = inner.getInput();
  bool gainsStatic =
      llvm::count_if(to, std::mem_fn(&Index::isConstant)) !=
      getRank(input) - int64_t(getTensorType(input).getNumDynamicDims());
  if (!gainsStatic && areSame(extents(input), to))
    return input;
  return ReshapeOp::create(*this, input, sizes(to));
}

Value TensorBuilder::flatten(Value input) {
  return reshape(input, product(extents(input)));
}

Value TensorBuilder::flattenAt(Value input, int64_t axis) {
  Indices from = extents(input);
  return reshape(input, {product(ArrayRef(from).take_front(axis)),
                         product(ArrayRef(from).drop_front(axis))});
}

Value TensorBuilder::raiseRank(Value input, int64_t rank) {
  if (getRank(input) >= rank)
    return input;
  Indices to(rank - getRank(input), 1);
  to.append(extents(input));
  return reshape(input, to);
}

Value TensorBuilder::alongAxis(Value vector, int64_t axis, int64_t rank) {
  if (!getRank(vector))
    return vector;
  Indices to(rank, 1);
  to[axis] = product(extents(vector));
  return reshape(vector, to);
}

Value TensorBuilder::insertAxis(Value input, int64_t axis) {
  Indices to = extents(input);
  to.insert(to.begin() + axis, 1);
  return reshape(input, to);
}

Value TensorBuilder::removeAxes(Value input, ArrayRef<int64_t> axes) {
  Indices to;
  for (int64_t axis = 0; axis < getRank(input); ++axis)
    if (!llvm::is_contained(axes, axis))
      to.push_back(extent(input, axis));
  return reshape(input, to);
}

Value TensorBuilder::mergeAxes(Value input, int64_t first, int64_t count) {
  if (count == 1)
    return input;
  Indices to = extents(input);
  Index merged = product(ArrayRef(to).slice(first, count));
  to.insert(to.erase(to.begin() + first, to.begin() + first + count), merged);
  return reshape(input, to);
}

Value TensorBuilder::splitAxis(Value input, int64_t axis,
                               ArrayRef<Index> parts) {
  if (parts.size() == 1)
    return input;
  Indices to = extents(input);
  to.insert(to.erase(to.begin() + axis), parts.begin(), parts.end());
  return reshape(input, to);
}

Value TensorBuilder::broadcast(Value input, ArrayRef<Index> to) {
  if (getRank(input))
    input = raiseRank(input, to.size());
  if (areSame(extents(input), to))
    return input;
  return BroadcastOp::create(*this, input, sizes(to));
}

Value TensorBuilder::tile(Value input, ArrayRef<Index> counts) {
  // An axis that repeats gets an outer one of extent 1, which then broadcasts.
  Indices spaced, repeated, to;
  for (auto [count, extent] : llvm::zip(counts, extents(input))) {
    if (!count.is(1) && !extent.is(1)) {
      spaced.push_back(1);
      repeated.push_back(count);
    }
    spaced.push_back(extent);
    repeated.push_back(extent.is(1) ? count : extent);
    to.push_back(count * extent);
  }
  return reshape(broadcast(reshape(input, spaced), repeated), to);
}

Value TensorBuilder::repeatEach(Value input, int64_t axis, Index count) {
  if (count.is(1))
    return input;
  Indices repeated = extents(input), to = repeated;
  repeated.insert(repeated.begin() + axis + 1, count);
  to[axis] = to[axis] * count;
  return reshape(broadcast(insertAxis(input, axis + 1), repeated), to);
}

Value TensorBuilder::transpose(Value input, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return input;
  return TransposeOp::create(*this, input, permutation);
}

Value TensorBuilder::moveAxis(Value input, int64_t from, int64_t to) {
  return transpose(input, computePermutationVector(getRank(input), from, to));
}

Value TensorBuilder::empty(ArrayRef<Index> to, Type elementType) {
  return withExtents(tensor::EmptyOp::create(*this, sizes(to), elementType),
                     to);
}

Value TensorBuilder::slice(Value input, ArrayRef<Index> starts,
                           ArrayRef<Index> counts, ArrayRef<Index> steps) {
  // Within its bounds, a slice of all extents is the whole.
  if (areSame(extents(input), counts))
    return input;
  // Upstream takes an offset at the end of an axis to be out of bounds, though
  // an empty slice may start there.
  for (auto [size, start, count] :
       llvm::zip_equal(getTensorType(input).getShape(), starts, counts))
    if (size == 0 || count.is(0) || (size > 0 && start.is(size)))
      return broadcast(scalar(getElementTypeOrSelf(input), 0), counts);
  SmallVector<OpFoldResult> mixed = sizes(counts);
  Value result =
      tensor::ExtractSliceOp::create(*this, typeOf(mixed, input), input,
                                     toMixed(starts), mixed, toMixed(steps));
  return withExtents(result, counts);
}

Value TensorBuilder::slice(Value input, int64_t axis, Index start, Index count,
                           Index step) {
  Indices starts(getRank(input), 0), counts = extents(input);
  Indices steps(getRank(input), 1);
  starts[axis] = start;
  counts[axis] = count;
  steps[axis] = step;
  return slice(input, starts, counts, steps);
}

std::optional<SmallVector<Value>>
TensorBuilder::split(Value input, int64_t axis, ArrayRef<Index> parts) {
  Indices starts = {0};
  for (Index part : parts) {
    require(atMost(0, part), "a part's extent is negative");
    starts.push_back(starts.back() + part);
  }
  require(equal(starts.back(), extent(input, axis)),
          "the parts do not add up to the extent");
  SmallVector<Value> results;
  for (auto [start, part] : llvm::zip(starts, parts))
    results.push_back(slice(input, axis, start, part));
  return hasFailed() ? std::nullopt : std::optional(results);
}

Value TensorBuilder::concat(ArrayRef<Value> inputs, int64_t axis) {
  Indices to = extents(inputs[0]);
  to[axis] = 0;
  SmallVector<Value> parts;
  for (Value input : inputs) {
    if (getRank(input) != getRank(inputs[0])) {
      fail("the tensors to join differ in rank");
      return inputs[0];
    }
    for (auto [index, extent] : llvm::enumerate(extents(input))) {
      if (int64_t(index) == axis) {
        to[axis] = to[axis] + extent;
        continue;
      }
      require(equal(to[index], extent),
              "the tensors to join differ along axis " + Twine(index));
      if (extent.isConstant())
        to[index] = extent;
    }
    if (!extent(input, axis).is(0))
      parts.push_back(input);
  }
  if (parts.size() < 2)
    return parts.empty() ? inputs[0] : parts[0];
  Type type = typeOf(sizes(to), inputs[0]);
  return withExtents(tensor::ConcatOp::create(*this, type, axis, parts), to);
}

Value TensorBuilder::pad(Value input, ArrayRef<Index> low, ArrayRef<Index> high,
                         Value fill) {
  Indices to = extents(input);
  for (auto [axis, extent] : llvm::enumerate(to))
    extent = extent + low[axis] + high[axis];
  if (areSame(extents(input), to))
    return input;
  sizes(to);
  if (hasFailed())
    return input;
  Value element = createOrFold<tensor::ExtractOp>(fill, ValueRange());
  Value result = tensor::PadOp::create(*this, /*resultType=*/Type(), input,
                                       toMixed(low), toMixed(high), element);
  return withExtents(result, to);
}

Value TensorBuilder::gather(Value input, Value indices, int64_t axis) {
  return GatherOp::create(*this, input, indices, axis);
}

} // namespace mlir::qfuse
