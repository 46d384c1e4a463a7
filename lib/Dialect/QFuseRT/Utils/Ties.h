//===- Ties.h - Results that continue an argument ---------------*- C++ -*-===//
//
// A tied argument and its result may share a buffer that is longer than either.
// So their strides come from the buffer's *capacity* if that is the greater,
// which the function asks of a private one. That gives 0, and the tensors are
// dense, until an entry point puts its host's answer in the call's place.
//
//===----------------------------------------------------------------------===//

#ifndef QFUSE_LIB_DIALECT_QFUSERT_UTILS_TIES_H
#define QFUSE_LIB_DIALECT_QFUSERT_UTILS_TIES_H

#include "mlir/IR/Builders.h"

namespace mlir::qfuse {

/// Marks the function that gives the capacity.
inline constexpr StringLiteral kCapacityAttr = "qfuse.capacity";

/// The attribute `qfuse.tie = {input, axis, grows}` of a function's result.
struct TieAttribute {
  static constexpr StringLiteral kName = "qfuse.tie";

  /// Nothing if `attribute` is null, or has another form.
  static std::optional<TieAttribute> read(Attribute attribute) {
    auto fields = dyn_cast_or_null<DictionaryAttr>(attribute);
    auto input = fields ? fields.getAs<IntegerAttr>("input") : nullptr;
    auto axis = fields ? fields.getAs<IntegerAttr>("axis") : nullptr;
    auto grows = fields ? fields.getAs<BoolAttr>("grows") : nullptr;
    if (!input || !axis || !grows || !input.getType().isSignlessInteger(64) ||
        !axis.getType().isSignlessInteger(64))
      return std::nullopt;
    return TieAttribute{input.getInt(), axis.getInt(), grows.getValue()};
  }

  DictionaryAttr write(MLIRContext *context) const {
    Builder b(context);
    return b.getDictionaryAttr({{"input", b.getI64IntegerAttr(input)},
                                {"axis", b.getI64IntegerAttr(axis)},
                                {"grows", b.getBoolAttr(grows)}});
  }

  int64_t input, axis;
  bool grows;
};

} // namespace mlir::qfuse

#endif // QFUSE_LIB_DIALECT_QFUSERT_UTILS_TIES_H
