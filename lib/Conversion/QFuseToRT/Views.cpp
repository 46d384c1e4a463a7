//===- Views.cpp - Symbolic strided views ---------------------------------===//

#include "Views.h"

#include "Dialect/QFuseRT/Utils/Checks.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

static SmallVector<OpFoldResult> getValues(ArrayRef<Quantity> quantities) {
  return llvm::map_to_vector(
      quantities, [](const Quantity &quantity) { return quantity.value; });
}

static Extent getProduct(ArrayRef<Quantity> factors) {
  Extent product = 1;
  for (const Quantity &factor : factors)
    product = product * factor.extent;
  return product;
}

//===----------------------------------------------------------------------===//
// Quantities
//===----------------------------------------------------------------------===//

void ViewBuilder::withScope(function_ref<void()> visit) {
  size_t outer = history.size();
  visit();
  while (history.size() > outer)
    known.erase(history.pop_back_val());
}

Quantity ViewBuilder::intern(const Extent &extent,
                             function_ref<OpFoldResult()> build) {
  // A negative number stays a value: as a size it must fail at run time.
  if (std::optional<int64_t> constant = extent.getConstant())
    return {extent,
            *constant >= 0
                ? OpFoldResult(getIndexAttr(*constant))
                : arith::ConstantIndexOp::create(*this, *constant).getResult()};
  OpFoldResult &value = known[extent];
  if (!value) {
    value = build();
    history.push_back(extent);
  }
  return {extent, value};
}

Value ViewBuilder::getValue(const Quantity &quantity) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), quantity.value);
}

Quantity ViewBuilder::getConstant(int64_t value) {
  return getQuantity(getIndexAttr(value));
}

Quantity ViewBuilder::getQuantity(OpFoldResult index) {
  return intern(analysis.get(index), [&] { return index; });
}

Quantity ViewBuilder::getExtent(Value tensor, int64_t axis) {
  return intern(analysis.get(Axis{tensor, axis}), [&] {
    return tensor::DimOp::create(*this, tensor, axis).getResult();
  });
}

Quantity ViewBuilder::add(const Quantity &lhs, const Quantity &rhs) {
  return intern(lhs.extent + rhs.extent, [&] {
    return createOrFold<arith::AddIOp>(getValue(lhs), getValue(rhs));
  });
}

Quantity ViewBuilder::multiply(const Quantity &lhs, const Quantity &rhs) {
  return intern(lhs.extent * rhs.extent, [&] {
    return createOrFold<arith::MulIOp>(getValue(lhs), getValue(rhs));
  });
}

Quantities ViewBuilder::getResultSizes(OpResult result) {
  Quantities sizes;
  for (int64_t axis = 0; axis < getRank(result); ++axis)
    sizes.push_back(intern(analysis.get(Axis{result, axis}), [&] {
      if (auto op = dyn_cast<ExtentOpInterface>(result.getOwner()))
        return op.getExtentRules()[axis].materialize(*this, getLoc());
      return *reifyDimOfResult(*this, result.getOwner(),
                               result.getResultNumber(), axis);
    }));
  return sizes;
}

void ViewBuilder::requireEqual(const Quantity &lhs, const Quantity &rhs,
                               const Twine &message) {
  if (lhs.extent != rhs.extent)
    Checks(*this, getLoc()).requireEqual(lhs.value, rhs.value, message);
}

void ViewBuilder::requireNonNegative(const Quantity &value,
                                     const Twine &message) {
  if (!analysis.isNonNegative(value.extent))
    Checks(*this, getLoc()).requireNonNegative(value.value, message);
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

View View::transpose(ArrayRef<int64_t> permutation) const {
  View result = *this;
  for (auto [axis, source] : llvm::enumerate(permutation)) {
    result.sizes[axis] = sizes[source];
    result.strides[axis] = strides[source];
  }
  return result;
}

bool View::isLargeTranspose() const {
  constexpr int64_t kLarge = 1 << 16, kCacheLine = 16;
  if (repeats || sizes.empty() ||
      getProduct(sizes).getConstant().value_or(kLarge) < kLarge)
    return false;
  auto isShort = [&](const Quantity &quantity) {
    return quantity.extent.getConstant().value_or(kCacheLine) < kCacheLine;
  };
  return !isShort(sizes.back()) && !isShort(strides.back()) &&
         llvm::any_of(llvm::seq(sizes.size()), [&](size_t axis) {
           return strides[axis].is(1) && !sizes[axis].is(1);
         });
}

void ViewBuilder::pack(View &view, size_t begin, size_t end,
                       Quantity innermost) {
  for (size_t axis = end; axis-- > begin;)
    view.strides[axis] = axis + 1 == end ? innermost
                                         : multiply(view.strides[axis + 1],
                                                    view.sizes[axis + 1]);
}

View ViewBuilder::getWhole(Value tensor, const Quantities &shape) {
  View view{std::make_shared<Storage>(Storage{tensor, shape}), getConstant(0),
            shape, shape};
  pack(view, 0, shape.size(), getConstant(1));
  return view;
}

View ViewBuilder::getWhole(Value tensor) {
  Quantities shape;
  for (int64_t axis = 0; axis < getRank(tensor); ++axis)
    shape.push_back(getExtent(tensor, axis));
  return getWhole(tensor, shape);
}

View ViewBuilder::allocate(Type elementType, const Quantities &shape) {
  return getWhole(tensor::EmptyOp::create(*this, getValues(shape), elementType),
                  shape);
}

View ViewBuilder::slice(View view, int64_t axis, const Quantity &offset,
                        const Quantity &size, const Quantity &step) {
  view.offset = add(view.offset, multiply(offset, view.strides[axis]));
  view.sizes[axis] = size;
  view.repeats |= !step.extent.getConstant();
  view.strides[axis] = multiply(view.strides[axis], step);
  return view;
}

View ViewBuilder::broadcast(const View &view, const Quantities &sizes) {
  View result{view.storage, view.offset, sizes,
              Quantities(sizes.size(), getConstant(0)), /*repeats=*/true};
  for (const Quantity &size : sizes)
    requireNonNegative(size, "an extent is negative");
  for (auto [axis, from] : llvm::enumerate(view.sizes)) {
    if (from.is(1))
      continue;
    Quantity &stride = result.strides[axis] = view.strides[axis];
    if (from == sizes[axis])
      continue;
    auto equals = [&, extent = getValue(from)](const Quantity &other) {
      return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, extent,
                                         getValue(other));
    };
    Value repeats = equals(getConstant(1));
    Checks(*this, getLoc())
        .require(createOrFold<arith::OrIOp>(repeats, equals(sizes[axis])),
                 "axis " + Twine(axis) + " does not broadcast");
    stride = getQuantity(getAsOpFoldResult(createOrFold<arith::SelectOp>(
        repeats, getValue(getConstant(0)), getValue(stride))));
  }
  return result;
}

void ViewBuilder::checkReshape(const View &view, const Quantities &sizes) {
  if (getProduct(view.sizes) != getProduct(sizes))
    return Checks(*this, getLoc())
        .requireSameCount(getValues(view.sizes), getValues(sizes));
  for (const Quantity &size : sizes)
    requireNonNegative(size, "an extent is negative");
}

namespace {
/// Adjacent axes that step through memory as one axis would.
struct Run {
  Extent size;
  Quantity stride;
};
} // namespace

static SmallVector<Run> findRuns(const View &view) {
  SmallVector<Run> runs;
  for (auto [size, stride] : llvm::zip(view.sizes, view.strides)) {
    if (size.is(1))
      continue;
    if (!runs.empty() &&
        runs.back().stride.extent == stride.extent * size.extent)
      runs.back() = {runs.back().size * size.extent, stride};
    else
      runs.push_back({size.extent, stride});
  }
  return runs;
}

bool ViewBuilder::isDense(const View &view) {
  SmallVector<Run> runs = findRuns(view);
  return runs.empty() || (runs.size() == 1 && runs[0].stride.is(1)) ||
         getProduct(view.sizes) == Extent(0);
}

std::optional<View> ViewBuilder::reshape(const View &view,
                                         const Quantities &sizes) {
  View result{view.storage, view.offset, sizes, sizes, view.repeats};
  size_t begin = 0, end = sizes.size();
  SmallVector<Run> all =
      isDense(view) ? SmallVector<Run>{{0, getConstant(1)}} : findRuns(view);

  // Each run is split into whole new axes, from either end. The last run needs
  // no proof, since the number of elements stays the same.
  ArrayRef<Run> runs = all;
  while (runs.size() > 1) {
    size_t left = runs.size();
    for (size_t count = 1; count <= end - begin && left == runs.size();
         ++count) {
      if (getProduct(ArrayRef(sizes).slice(end - count, count)) ==
          runs.back().size) {
        pack(result, end - count, end, runs.consume_back().stride);
        end -= count;
      } else if (getProduct(ArrayRef(sizes).slice(begin, count)) ==
                 runs.front().size) {
        pack(result, begin, begin + count, runs.consume_front().stride);
        begin += count;
      }
    }
    if (left == runs.size())
      return std::nullopt;
  }
  pack(result, begin, end, runs[0].stride);
  return result;
}

std::optional<rt::Layout> ViewBuilder::getLayout(const View &view) {
  rt::Layout layout{view.offset.value, getValues(view.sizes), std::nullopt};
  if (!isDense(view))
    layout.strides = getValues(view.strides);
  else if (view.offset.is(0) && view.sizes == view.storage->shape)
    return std::nullopt;
  return layout;
}

Value ViewBuilder::materialize(const View &view) {
  std::optional<rt::Layout> layout = getLayout(view);
  if (!layout)
    return view.storage->tensor;
  bool repeats =
      view.repeats || llvm::is_contained(view.strides, getConstant(0));
  return rt::ViewOp::create(*this, view.storage->tensor, *layout,
                            repeats && layout->strides);
}
