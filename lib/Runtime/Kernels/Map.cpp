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

struct Tile {
  Plane source, target;
  int64_t rows, columns, parameter;
};

/// Rows shorter than this waste most of their vectors.
constexpr int64_t shortRow = 32;

static int64_t tune(const char *name, int64_t fallback) {
  const char *v = getenv(name);
  return v ? atoi(v) : fallback;
} // TUNE

/// Asks for the cache lines of a matrix, a few at a time and in the order of
/// memory. The hardware does not foresee a tile's short, distant runs.
class Prefetcher {
public:
  Prefetcher(const Plane &plane, int64_t rows, int64_t columns, int64_t size) {
    bool byRows = plane.columnStride == 1;
    run = plane.data;
    stride = (byRows ? plane.rowStride : plane.columnStride) * size;
    length = (byRows ? columns : rows) * size;
    runs = byRows || plane.rowStride == 1 ? (byRows ? rows : columns) : 0;
    if (stride == length)
      length *= std::exchange(runs, runs > 0);
  }

  void fetch(int64_t bytes) {
    for (; bytes > 0 && runs; bytes -= 64) {
      __builtin_prefetch(run + offset, 0, 2);
      if ((offset += 64) >= length) {
        offset = 0;
        run += --runs ? stride : 0;
      }
    }
  }

private:
  const char *run;
  int64_t stride, length, runs, offset = 0;
};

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
  Tile tileAt(int64_t index) const;
  void streamTransposed(Plane from, const Tile &tile) const;
  void apply(const Plane &from, const Plane &to, const Tile &tile,
             const Tile &next) const;
  void mapTile(const Tile &tile, const Tile &next, char *buffer) const;

  Call &call;
  const View &in, &out;
  MapFunction function;
  int64_t inSize = in.elementSize(), outSize = out.elementSize();
  std::vector<Axis> outer;
  Axis row, column;
  int64_t tileRows = 1, tileColumns = 1, rowTiles = 1, columnTiles = 1;
  /// The distance between the rows of a buffer, in elements.
  int64_t pitch = 0;
  int64_t bytes = out.count() * (inSize + outSize);
  /// Whether the operands are too large to be in a core's cache already.
  bool prefetches = bytes > 8 * cpu().level2;
  /// Whether the result would leave every cache before it is read.
  bool streams = in.data != out.data && bytes > cpu().level3;
  /// Whether the result is transposed in whole cache lines, and streamed.
  bool streamsLines = false;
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
  // Otherwise the wider side is best walked in the order of its memory.
  auto nearest = std::min_element(outer.begin(), outer.end(),
                                  [](const Axis &a, const Axis &b) {
                                    return std::abs(a.in) < std::abs(b.in);
                                  });
  row = take(transposes                          ? adjacent
             : inSize > outSize && tune("NE", 1) ? nearest
                                                 : outer.end() - 1);
  if (inSize > outSize && tune("NE", 1))
    std::sort(outer.begin(), outer.end(), [](const Axis &a, const Axis &b) {
      return std::abs(a.in) > std::abs(b.in);
    });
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
    // Both sides should see runs of whole cache lines. Reads gain most from
    // long runs, since the hardware fetches ahead in them.
    bool readsRows = function.routine && column.in == 1 && prefetches;
    longest = readsRows ? tune("SD", 4096) : 256;
    elements = std::min(row.extent, column.extent) < shortRow
                   ? 16384
                   : longest * (readsRows ? tune("SR", 64) : 128);
    longest = std::max(longest, elements / row.extent / 64 * 64);
  }
  tileColumns = std::min(column.extent, longest);
  tileRows = std::min(row.extent, elements / tileColumns);
  if (tileRows < row.extent && tileRows > 64)
    tileRows -= tileRows % 64;
  rowTiles = divideUp(row.extent, tileRows);
  columnTiles = divideUp(column.extent, tileColumns);
  // Rows a power of two apart would crowd into a few sets of the cache.
  pitch =
      tileColumns + (tileColumns % 128 ? 0 : 64 / std::min(inSize, outSize));

  auto isLines = [&](int64_t count) { return count * outSize % 64 == 0; };
  streamsLines =
      tune("SL", 1) && streams && function.routine && column.out != 1 &&
      row.out == 1 && uintptr_t(out.data) % 64 == 0 && isLines(column.out) &&
      isLines(row.extent) && isLines(tileRows) &&
      std::all_of(outer.begin(), outer.end(),
                  [&](const Axis &axis) { return isLines(axis.out); });
}

Tile Mapper::tileAt(int64_t index) const {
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

  return {{in.as<char>() + at.in * inSize, row.in, column.in},
          {out.as<char>() + at.out * outSize, row.out, column.out},
          rows,
          columns,
          at.parameter};
}

/// Runs the function from `from` to `to`, which are the tile's or buffers.
void Mapper::apply(const Plane &from, const Plane &to, const Tile &tile,
                   const Tile &next) const {
  MapBlock block = {from.data,
                    to.data,
                    tile.rows,
                    tile.columns,
                    from.rowStride,
                    to.rowStride,
                    {},
                    row.parameter,
                    column.parameter != 0,
                    function.activation,
                    streams && column.out == 1 && inSize < outSize};
  auto runFrom = [&](int64_t firstRow) {
    block.in = from.data + firstRow * from.rowStride * inSize;
    block.out = to.data + firstRow * to.rowStride * outSize;
    for (int i = 0; i < 3 && function.parameters[i]; ++i)
      block.parameters[i] =
          function.parameters[i] + tile.parameter + firstRow * row.parameter;
    function.routine(block);
  };
  if (!row.parameter && !column.parameter && from.rowStride == tile.columns &&
      to.rowStride == tile.columns) {
    block.columns *= std::exchange(block.rows, 1);
    return runFrom(0);
  }
  if (!prefetches || tile.rows < shortRow)
    return runFrom(0);
  Prefetcher source(next.source, next.rows, next.columns, inSize);
  Prefetcher target(next.target, next.rows, next.columns, outSize);
  bool fetchesSource =
      column.in != 1 || tileColumns * inSize < tune("FS", 2048);
  bool fetchesTarget = !block.streams && !streamsLines;
  int64_t step = divideUp(256, tile.columns);
  for (int64_t first = 0; first < tile.rows; first += step) {
    block.rows = std::min(step, tile.rows - first);
    if (fetchesSource)
      source.fetch(step * tileColumns * inSize);
    if (fetchesTarget)
      target.fetch(step * tileColumns * outSize);
    runFrom(first);
  }
}

void Mapper::mapTile(const Tile &tile, const Tile &next, char *buffer) const {
  if (!function.routine)
    return move(tile.source, tile.target, tile.rows, tile.columns, inSize);
  Plane from = tile.source, to = tile.target;
  if (column.in != 1) {
    from = {buffer, pitch, 1};
    buffer += tileRows * pitch * inSize;
    move(tile.source, from, tile.rows, tile.columns, inSize);
  }
  if (column.out != 1)
    to = {buffer, pitch, 1};
  apply(from, to, tile, next);
  if (streamsLines)
    streamTransposed(to, tile);
  else if (column.out != 1)
    move(to, tile.target, tile.rows, tile.columns, outSize);
}

void Mapper::streamTransposed(Plane from, const Tile &tile) const {
  constexpr int64_t side = 64, widest = 4;
  alignas(64) char square[side * side * widest];
  for (int64_t c = 0; c < tile.columns; c += side)
    for (int64_t r = 0; r < tile.rows; r += side) {
      int64_t rows = std::min(side, tile.rows - r),
              columns = std::min(side, tile.columns - c);
      move({from.data + (r * pitch + c) * outSize, pitch, 1}, {square, 1, side},
           rows, columns, outSize);
      routines().streamRows(square, side * outSize,
                            tile.target.data + (r + c * column.out) * outSize,
                            column.out * outSize, columns, rows * outSize);
    }
}

void Mapper::run() {
  int64_t tiles = rowTiles * columnTiles;
  for (const Axis &axis : outer)
    tiles *= axis.extent;
  PerThread<char> buffers(call, tileRows * pitch * (inSize + outSize));
  parallelRanges(call.threads(), tiles, tileRows * tileColumns,
                 [&](int64_t begin, int64_t end, int thread) {
                   Tile next = tileAt(begin);
                   for (int64_t index = begin; index < end; ++index) {
                     Tile tile = std::exchange(next, tileAt(index + 1));
                     mapTile(tile, next, buffers[thread]);
                   }
                   if (streams)
                     std::atomic_thread_fence(std::memory_order_seq_cst);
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
