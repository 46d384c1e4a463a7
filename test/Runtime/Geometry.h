//===- Geometry.h - Sliding windows, for the runtime's tests ----*- C++ -*-===//

#ifndef QFUSE_TEST_RUNTIME_GEOMETRY_H
#define QFUSE_TEST_RUNTIME_GEOMETRY_H

#include "Harness.h"

namespace test {

struct Geometry {
  Shape input, window, strides, dilations, low, high;

  static Geometry random() {
    Geometry made;
    int64_t rank = pick({1, 2, 2, 3});
    for (int axis = 0; axis < rank; ++axis) {
      made.window.push_back(randomInt(1, rank == 3 ? 2 : 4));
      made.strides.push_back(pick({1, 1, 2, 3}));
      made.dilations.push_back(pick({1, 1, 2}));
      made.low.push_back(pick({0, 0, 1, 2}));
      made.high.push_back(pick({0, 0, 1, 2}));
      int64_t least = made.span(axis) - made.low[axis] - made.high[axis];
      made.input.push_back(std::max<int64_t>(least, 1) +
                           randomInt(0, 12 / rank / rank + 1));
    }
    return made;
  }
  static Geometry square(const Shape &input, int64_t side, int64_t padding) {
    return {input,  {side, side},       {1, 1},
            {1, 1}, {padding, padding}, {padding, padding}};
  }

  int64_t span(int axis) const {
    return (window[axis] - 1) * dilations[axis] + 1;
  }
  Shape result(int64_t batch, int64_t channels) const {
    Shape shape = {batch};
    for (size_t i = 0; i < input.size(); ++i)
      shape.push_back((input[i] + low[i] + high[i] - span(i)) / strides[i] + 1);
    return shape + Shape{channels};
  }
  std::string keys() const {
    return " strides=" + join(strides) + " dilations=" + join(dilations) +
           " padding=" + join(low + high);
  }
  /// Calls `body(source, tap)` for the taps of a result that are not padding.
  void forEachTap(Index at,
                  const std::function<void(Shape &, Index)> &body) const {
    Shape source = at;
    forEachIndex(window, [&](Index tap) {
      for (size_t i = 0; i < input.size(); ++i) {
        source[1 + i] = at[1 + i] * strides[i] + tap[i] * dilations[i] - low[i];
        if (source[1 + i] < 0 || source[1 + i] >= input[i])
          return;
      }
      body(source, tap);
    });
  }
};

} // namespace test

#endif // QFUSE_TEST_RUNTIME_GEOMETRY_H
