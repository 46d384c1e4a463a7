//===- Map.cpp - Elementwise passes over any strides ----------------------===//
//
// The axes are sorted and merged, and two of them are cut into tiles. The
// function runs along a tile's rows; a side whose rows are not adjacent in
// memory goes through a buffer that stays in the cache.
//
//===----------------------------------------------------------------------===//

#include "Kernels/Map.h"
#include "Core/Cpu.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace qfuse::rt;

namespace {

/// An extent, and how far each operand moves along it.
struct Axis {
  int64_t extent = 1, in = 0, out = 0, parameter = 0;
};

/// A matrix within an operand or a buffer, with strides in elements.
struct Plane {
  char *data;
  int64_t rowStride, columnStride;
};

/// Rows shorter than this waste most of their vectors.
constexpr int64_t shortRow = 32;

class Mapper {
public:
  Mapper(Call &call, const View &in, const View &out,
         const MapFunction &function);
  void run();

private:
  void mergeAxes();
  void chooseTileAxes();
  void lengthenRows();
  void chooseTileSize();
  void mapTile(int64_t index, char *buffer) const;

  Call &call;
  const View &in, &out;
  MapFunction function;
  int64_t inSize = in.elementSize(), outSize = out.elementSize();
  std::vector<Axis> outer;
  Axis row, column;
  int64_t tileRows = 1, tileColumns = 1, rowTiles = 1, columnTiles = 1;
  /// The distance between the rows of a buffer, in elements.
  int64_t pitch = 0;
};

} // namespace

template <typename T>
static void moveEach(Plane from, Plane to, int64_t rows, int64_t columns) {
  constexpr int64_t size = sizeof(T);
  for (int64_t r = 0; r < rows; ++r)
    for (int64_t c = 0; c < columns; ++c)
      std::memcpy(to.data + (r * to.rowStride + c * to.columnStride) * size,
                  from.data +
                      (r * from.rowStride + c * from.columnStride) * size,
                  size);
}

static void move(Plane from, Plane to, int64_t rows, int64_t columns,
                 int64_t size) {
  int sizeIndex = __builtin_ctz(size);
  TransposeRoutine transpose = routines().transpose[sizeIndex];
  if (from.columnStride == 1 && to.columnStride == 1) {
    for (int64_t r = 0; r < rows; ++r)
      std::memmove(to.data + r * to.rowStride * size,
                   from.data + r * from.rowStride * size, columns * size);
  } else if (from.columnStride == 1 && to.rowStride == 1) {
    transpose(from.data, from.rowStride, to.data, to.columnStride, rows,
              columns);
  } else if (from.rowStride == 1 && to.columnStride == 1) {
    transpose(from.data, from.columnStride, to.data, to.rowStride,
              /*rows=*/columns, /*columns=*/rows);
  } else {
    constexpr std::array movers = {moveEach<uint8_t>, moveEach<uint16_t>,
                                   moveEach<uint32_t>, moveEach<uint64_t>};
    movers[sizeIndex](from, to, rows, columns);
  }
}

Mapper::Mapper(Call &call, const View &in, const View &out,
               const MapFunction &function)
    : call(call), in(in), out(out), function(function) {
  mergeAxes();
  chooseTileAxes();
  lengthenRows();
  chooseTileSize();
}

void Mapper::mergeAxes() {
  std::vector<Axis> axes;
  for (int axis = 0; axis < out.rank(); ++axis)
    if (out.extents[axis] > 1)
      axes.push_back({out.extents[axis], in.strides[axis], out.strides[axis],
                      axis == function.axis});
  std::sort(axes.begin(), axes.end(), [](const Axis &a, const Axis &b) {
    return std::abs(a.out) > std::abs(b.out);
  });
  for (Axis axis : axes) {
    if (!outer.empty() && outer.back().in == axis.in * axis.extent &&
        outer.back().out == axis.out * axis.extent &&
        outer.back().parameter == axis.parameter * axis.extent) {
      axis.extent *= outer.back().extent;
      outer.pop_back();
    }
    outer.push_back(axis);
  }
}

void Mapper::chooseTileAxes() {
  auto take = [&](std::vector<Axis>::iterator axis) {
    Axis taken = *axis;
    outer.erase(axis);
    return taken;
  };
  column = outer.empty() ? Axis{1, 1, 1, 0} : take(outer.end() - 1);
  if (outer.empty())
    return;
  auto adjacent = std::find_if(outer.begin(), outer.end(),
                               [](const Axis &axis) { return axis.in == 1; });
  bool transposes = column.in != 1 && adjacent != outer.end();
  row = take(transposes ? adjacent : outer.end() - 1);
  if (!transposes)
    return;
  // The function may run before or after the transpose. It is best to transpose
  // the narrower type, but better still to give the function long rows.
  bool uniform = !row.parameter && !column.parameter;
  bool longBefore =
      row.extent >= shortRow || (uniform && column.in == row.extent);
  bool longAfter =
      column.extent >= shortRow || (uniform && row.out == column.extent);
  if (longBefore != longAfter ? longBefore : outSize <= inSize)
    std::swap(row, column);
}

/// Joins short rows that only their parameters keep apart, by repeating those.
void Mapper::lengthenRows() {
  if (column.extent >= shortRow || !column.parameter || column.in != 1 ||
      column.out != 1 || row.in != column.extent || row.out != column.extent)
    return;
  int64_t joined = 1024 / column.extent;
  while (row.extent % joined)
    --joined;
  for (const float *&parameter : function.parameters) {
    if (!parameter)
      continue;
    float *repeated = call.allocate<float>(joined * column.extent);
    for (int64_t i = 0; i < joined; ++i)
      std::copy_n(parameter, column.extent, repeated + i * column.extent);
    parameter = repeated;
  }
  row.extent /= joined;
  row.in = row.out = column.extent *= joined;
}

void Mapper::chooseTileSize() {
  int64_t elements = cpu().level1 / 4, longest = elements;
  bool transposes =
      (column.in != 1 && row.in == 1) || (column.out != 1 && row.out == 1);
  if (transposes) {
    // Both sides should see runs of several cache lines.
    constexpr int64_t side = 128;
    elements = side * side;
    longest = std::max(side, elements / row.extent / 64 * 64);
  }
  tileColumns = std::min(column.extent, longest);
  tileRows = std::min(row.extent, elements / tileColumns);
  if (tileRows < row.extent && tileRows > 64)
    tileRows -= tileRows % 64;
  rowTiles = divideUp(row.extent, tileRows);
  columnTiles = divideUp(column.extent, tileColumns);
  // Rows a power of two apart would crowd into a few sets of the cache.
  pitch = tileColumns + (tileColumns % 128 ? 0 : 16);
}

void Mapper::mapTile(int64_t index, char *buffer) const {
  Axis at;
  auto advance = [&](const Axis &axis, int64_t tiles, int64_t tile) {
    int64_t first = index % tiles * tile;
    index /= tiles;
    at.in += first * axis.in;
    at.out += first * axis.out;
    at.parameter += first * axis.parameter;
    return std::min(tile, axis.extent - first);
  };
  int64_t columns = advance(column, columnTiles, tileColumns);
  int64_t rows = advance(row, rowTiles, tileRows);
  for (auto axis = outer.rbegin(); axis != outer.rend(); ++axis)
    advance(*axis, axis->extent, 1);

  Plane source = {in.as<char>() + at.in * inSize, row.in, column.in};
  Plane target = {out.as<char>() + at.out * outSize, row.out, column.out};
  if (!function.routine)
    return move(source, target, rows, columns, inSize);

  Plane from = source, to = target;
  if (source.columnStride != 1) {
    from = {buffer, pitch, 1};
    buffer += tileRows * pitch * inSize;
    move(source, from, rows, columns, inSize);
  }
  if (target.columnStride != 1)
    to = {buffer, pitch, 1};
  MapBlock block = {from.data,
                    to.data,
                    rows,
                    columns,
                    from.rowStride,
                    to.rowStride,
                    {},
                    row.parameter,
                    column.parameter != 0,
                    function.activation};
  for (int i = 0; i < 3 && function.parameters[i]; ++i)
    block.parameters[i] = function.parameters[i] + at.parameter;
  if (!row.parameter && !column.parameter && from.rowStride == columns &&
      to.rowStride == columns) {
    block.columns *= rows;
    block.rows = 1;
  }
  function.routine(block);
  if (target.columnStride != 1)
    move(to, target, rows, columns, outSize);
}

void Mapper::run() {
  int64_t tiles = rowTiles * columnTiles;
  for (const Axis &axis : outer)
    tiles *= axis.extent;
  PerThread<char> buffers(call, tileRows * pitch * (inSize + outSize));
  parallelRanges(call.threads(), tiles, tileRows * tileColumns,
                 [&](int64_t begin, int64_t end, int thread) {
                   for (int64_t tile = begin; tile < end; ++tile)
                     mapTile(tile, buffers[thread]);
                 });
}

void qfuse::rt::map(Call &call, const View &in, const View &out,
                    const MapFunction &function) {
  if (out.count())
    Mapper(call, in, out, function).run();
}

void qfuse::rt::copy(Call &call, const View &in, const View &out) {
  MapFunction function;
  if (in.dtype != out.dtype) {
    require(in.isFloat() && out.isFloat(), "cannot copy {} to {}",
            dtypeName(in.dtype), dtypeName(out.dtype));
    function.routine = in.dtype == QFUSE_F32 ? routines().narrowToBF16
                                             : routines().widenFromBF16;
  }
  map(call, in.broadcastTo(out.extents), out, function);
}
