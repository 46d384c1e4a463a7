//===- Map.cpp - Elementwise passes over any strides ----------------------===//
//
// The axes are sorted and merged, and two of them are cut into tiles. The
// function runs along a tile's rows; a side whose rows are not adjacent in
// memory goes through a buffer that stays in the cache.
//
//===----------------------------------------------------------------------===//

#include "Operands/Map.h"
#include "Core/Cpu.h"
#include "Operands/Plane.h"

#include <algorithm>
#include <cmath>

using namespace qfuse::rt;

namespace {

/// An extent, and how far each operand moves along it.
struct Axis {
  int64_t extent = 1, in = 0, out = 0, parameter = 0;
};

struct Tile {
  Plane source, target;
  int64_t rows, columns, parameter;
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
  Tile tileAt(int64_t index) const;
  void streamTransposed(char *buffer, const Tile &tile) const;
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
  // Otherwise the side of the larger type is best walked in the order of its
  // memory.
  auto nearest = std::min_element(outer.begin(), outer.end(),
                                  [](const Axis &a, const Axis &b) {
                                    return std::abs(a.in) < std::abs(b.in);
                                  });
  row = take(transposes         ? adjacent
             : inSize > outSize ? nearest
                                : outer.end() - 1);
  if (inSize > outSize)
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
    if (std::min(row.extent, column.extent) < shortRow) {
      // The short axis stays whole.
      longest = 256;
      elements = cpu().level2 / (prefetches ? 8 : 32);
    } else {
      longest = readsRows ? 4096 : prefetches && inSize < outSize ? 128 : 256;
      elements = readsRows ? longest * (outSize > 1 ? 64 : 128) : 32768;
    }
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
      streams && function.routine && column.out != 1 && row.out == 1 &&
      uintptr_t(out.data) % 64 == 0 && isLines(column.out) &&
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
  auto runFrom = [&](int64_t r, int64_t c) {
    block.in = from.data + (r * from.rowStride + c) * inSize;
    block.out = to.data + (r * to.rowStride + c) * outSize;
    for (int i = 0; i < 3 && function.parameters[i]; ++i)
      block.parameters[i] = function.parameters[i] + tile.parameter +
                            r * row.parameter + c * column.parameter;
    function.routine(block);
  };
  // The hardware fetches ahead in long runs, and does best in several at once.
  // A function that narrows is bound by its reads, and takes turns by itself.
  constexpr int64_t turnRows = 4;
  bool narrows = column.in == 1 && inSize > outSize;
  bool adjacent = from.rowStride == tile.columns;
  if (!row.parameter && !column.parameter && adjacent &&
      to.rowStride == tile.columns) {
    // The tile is one run, and may be cut into any rows.
    int64_t count = tile.rows * tile.columns;
    int64_t part = prefetches && narrows ? count / turnRows / 64 * 64 : 0;
    block.rows = turnRows;
    block.columns = block.inStride = block.outStride = part;
    if (part)
      runFrom(0, 0);
    block.rows = 1;
    block.columns = count - turnRows * part;
    return runFrom(0, turnRows * part);
  }
  bool inTurns = column.in == 1 && tileColumns >= 512;
  if (!prefetches || tile.rows < shortRow || (narrows && (inTurns || adjacent)))
    return runFrom(0, 0);

  int64_t height = inTurns ? turnRows : divideUp(256, tile.columns);
  int64_t width = inTurns ? 128 : tile.columns;
  Prefetcher source(next.source, inTurns ? 0 : next.rows, next.columns, inSize);
  Prefetcher target(next.target, block.streams || streamsLines ? 0 : next.rows,
                    next.columns, outSize);

  for (int64_t r = 0; r < tile.rows; r += height) {
    for (int64_t c = 0; c < tile.columns; c += width) {
      block.rows = std::min(height, tile.rows - r);
      block.columns = std::min(width, tile.columns - c);
      source.fetch(height * width * inSize);
      target.fetch(height * width * outSize);
      runFrom(r, c);
    }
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
    streamTransposed(to.data, tile);
  else if (column.out != 1)
    move(to, tile.target, tile.rows, tile.columns, outSize);
}

void Mapper::streamTransposed(char *buffer, const Tile &tile) const {
  constexpr int64_t height = 128, width = 16;
  alignas(64) char lines[width * height * sizeof(float)];
  for (int64_t c = 0; c < tile.columns; c += width) {
    for (int64_t r = 0; r < tile.rows; r += height) {
      int64_t rows = std::min(height, tile.rows - r);
      int64_t columns = std::min(width, tile.columns - c);
      move({buffer + (r * pitch + c) * outSize, pitch, 1}, {lines, 1, height},
           rows, columns, outSize);
      routines().streamRows(lines, height * outSize,
                            tile.target.data + (r + c * column.out) * outSize,
                            column.out * outSize, columns, rows * outSize);
    }
  }
}

void Mapper::run() {
  int64_t tiles = rowTiles * columnTiles;
  for (const Axis &axis : outer)
    tiles *= axis.extent;
  int64_t size = tileRows * pitch *
                 ((column.in != 1) * inSize + (column.out != 1) * outSize);
  PerThread<char> buffers(call, function.routine ? size : 0);
  // Whole planes may be tiny, so they are stepped to without dividing.
  Axis step =
      rowTiles * columnTiles == 1 && !outer.empty() ? outer.back() : Axis();
  auto mapTiles = [&](int64_t begin, int64_t end, int thread) {
    Tile next = tileAt(begin);
    for (int64_t index = begin, at = begin % step.extent; index < end;
         ++index) {
      Tile tile = next;
      if (++at < step.extent) {
        next.source.data += step.in * inSize;
        next.target.data += step.out * outSize;
        next.parameter += step.parameter;
      } else {
        at = 0;
        next = tileAt(index + 1);
      }
      mapTile(tile, next, buffers[thread]);
    }

    if (streams)
      std::atomic_thread_fence(std::memory_order_seq_cst);
  };
  parallelRanges(call.threads(), tiles, tileRows * tileColumns, mapTiles);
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
