//===- Heads.cpp - The heads of attention ---------------------------------===//

#include "Heads.h"

namespace mlir::qfuse::onnx_import {

Value splitHeads(TensorBuilder &b, Value x, Index heads) {
  Indices e = b.extents(x);
  Index size = e[2] / heads;
  b.require(equal(size * heads, e[2]),
            "the hidden size is no multiple of the number of heads");
  return b.transpose(b.reshape(x, {e[0], e[1], heads, size}), {0, 2, 1, 3});
}

Value mergeHeads(TensorBuilder &b, Value x) {
  Indices e = b.extents(x);
  return b.reshape(b.transpose(x, {0, 2, 1, 3}), {e[0], e[2], e[1] * e[3]});
}

Value rotateHeads(TensorBuilder &b, Value x, Value cosine, Value sine,
                  Index rotated, bool isInterleaved) {
  Index size = b.extent(x, 3), half = rotated / 2;
  if (!b.require(minimum(atMost(rotated, size), equal(half * 2, rotated)),
                 "the rotated extent must be even, and fit in a head"))
    return nullptr;
  for (Value *table : {&cosine, &sine}) {
    b.require(equal(b.extent(*table, 2), half),
              "a cache must hold half the rotated extent");
    *table = b.insertAxis(*table, 1);
  }

  Index step = isInterleaved ? 2 : 1;
  Value first = b.slice(x, 3, 0, half, step);
  Value second = b.slice(x, 3, isInterleaved ? 1 : half, half, step);
  Value real = b.sub(b.mul(first, cosine), b.mul(second, sine));
  Value imaginary = b.add(b.mul(first, sine), b.mul(second, cosine));
  SmallVector<Value> parts = {real, imaginary};
  if (isInterleaved) {
    Indices extents = b.extents(real);
    extents.back() = rotated;
    Value pairs =
        b.concat({b.insertAxis(real, 4), b.insertAxis(imaginary, 4)}, 4);
    parts = {b.reshape(pairs, extents)};
  }
  parts.push_back(b.slice(x, 3, rotated, size - rotated));
  return b.concat(parts, 3);
}

} // namespace mlir::qfuse::onnx_import
