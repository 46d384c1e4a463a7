//===- Output.cpp - How the sums of a product become its result -----------===//

#include "Microkernels/Output.h"

using namespace qfuse::rt;

Output Output::from(int64_t row, int64_t column) const {
  Output part = *this;
  auto advance = [](int64_t count, auto *&...pointers) {
    ((pointers = pointers ? pointers + count : nullptr), ...);
  };
  advance(row, part.rowScales, part.leftZeroPointTerm.rows,
          part.rightZeroPointTerm.rows);
  advance(column, part.offsets, part.leftZeroPointTerm.columns,
          part.rightZeroPointTerm.columns, part.scales, part.bias);
  if (!isUniform)
    advance(column, part.outScales, part.outReciprocals, part.outZeros);
  if (addend)
    part.addend = static_cast<const char *>(addend) +
                  (row * addendStride + column) * sizeOf(addendElement);
  part.out = static_cast<char *>(out) +
             (row * outStride + column) * sizeOf(outElement);
  return part;
}
