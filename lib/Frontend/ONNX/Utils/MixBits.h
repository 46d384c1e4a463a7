//===- MixBits.h - A hash of 64 bits ----------------------------*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_UTILS_MIXBITS_H
#define QFUSE_LIB_FRONTEND_ONNX_UTILS_MIXBITS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::qfuse::onnx_import {

/// The output function of the SplitMix64 generator, on an `i64`.
inline Value mixBits(OpBuilder &b, Location loc, Value bits) {
  auto number = [&](uint64_t value) -> Value {
    return arith::ConstantIntOp::create(b, loc, int64_t(value), 64);
  };
  auto fold = [&](uint64_t shift) {
    Value high = arith::ShRUIOp::create(b, loc, bits, number(shift));
    bits = arith::XOrIOp::create(b, loc, bits, high);
  };
  fold(30);
  bits = arith::MulIOp::create(b, loc, bits, number(0xbf58476d1ce4e5b9));
  fold(27);
  bits = arith::MulIOp::create(b, loc, bits, number(0x94d049bb133111eb));
  fold(31);
  return bits;
}

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_UTILS_MIXBITS_H
