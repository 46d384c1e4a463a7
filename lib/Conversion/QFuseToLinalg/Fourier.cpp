//===- Fourier.cpp - Lowers the Fourier transform to its definition -------===//
//
// This takes quadratic time. The runtime's kernel is the fast transform.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"
#include "Scalars.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qfuse/Dialect/QFuse/IR/Layers/LayerOps.h"

namespace mlir::qfuse::to_linalg {

Value lower(Emitter &b, DFTOp op) {
  Type f64 = b.getF64Type(), index = b.getIndexType();
  Value length = b.asValue(op.getReal() ? b.getResultExtents()[1]
                                        : b.getExtent(op.getInput(), 1));
  auto toFloat = [&](Value x) -> Value {
    return arith::SIToFPOp::create(
        b, f64, arith::IndexCastOp::create(b, b.getI64Type(), x));
  };
  Access total{b.fill(b.getResultExtents(), f64, number(b, f64, 0)),
               b.getLoops(4)};
  Access signal{op.getInput(), b.getLoops(4)};
  signal.subscripts[1] = b.getAffineDimExpr(4);
  signal.subscripts[3] = b.getAffineDimExpr(5);

  return b.narrow(b.generic(signal, total, [&](ValueRange x) -> Value {
    auto at = [&](int64_t loop) -> Value {
      return linalg::IndexOp::create(b, loop);
    };
    Value sample = at(4), size = toFloat(length);
    Value phase = arith::RemUIOp::create(b, multiply(b, sample, at(1)), length);
    Value angle = multiply(
        b, divide(b, toFloat(phase), size, f64),
        number(b, f64, (op.getInverse() ? 2 : -2) * llvm::numbers::pi));
    // An imaginary part is a real one, turned by a quarter.
    Value quarters = toFloat(subtract(b, at(5), at(3)));
    angle = add(b, angle,
                multiply(b, quarters, number(b, f64, llvm::numbers::pi / 2)));
    Value factor = math::CosOp::create(b, angle);
    Value term = multiply(b, convertFloat(b, x[0], f64), factor);
    if (op.getInverse())
      term = divide(b, term, size, f64);
    Value sum = add(b, x[1], term);
    if (!op.getReal())
      return sum;

    // An element of the lower half stands for its mirror image too.
    Value twice = add(b, sample, sample);
    Value isBelow = compare(b, Predicate::Lt, twice, length, index);
    Value isMirrored = arith::AndIOp::create(
        b, isBelow, compare(b, Predicate::Gt, sample, b.asValue(0), index));
    sum = arith::SelectOp::create(b, isMirrored, add(b, sum, term), sum);
    return arith::SelectOp::create(
        b, compare(b, Predicate::Le, twice, length, index), sum, x[1]);
  }));
}

} // namespace mlir::qfuse::to_linalg
