//===- Cache.cpp - Tied tensors that stay in place between calls ----------===//

#include "qfuse-c/Cache.h"

#include "Entry.h"
#include "Failure.h"
#include "Inputs.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <vector>

#include <sys/mman.h>

using namespace qfuse::executable;
using std::to_string;

namespace {

/// The buffer of one tie.
struct Buffer {
  qfuse_tie tie;
  /// Those of the part in use, and of the record that the entry point is
  /// offered.
  std::vector<int64_t> extents, offered;
  std::vector<int64_t> strides;
  int64_t capacity = 0, bytes = 0;
  qfuse_tensor view = {};
};

/// Refuses a second user of a cache, who would corrupt it.
class Turn {
public:
  explicit Turn(std::atomic<bool> &busy) : busy(busy) {
    if (busy.exchange(true))
      throw Failure{"the cache is in use by another call"};
  }
  Turn(const Turn &) = delete;
  ~Turn() { busy = false; }

private:
  std::atomic<bool> &busy;
};

} // namespace

struct qfuse_cache {
  ~qfuse_cache() {
    if (memory)
      munmap(memory, bytes);
  }

  qfuse_executable *executable = nullptr;
  const qfuse_function *function = nullptr;
  std::vector<Buffer> buffers;
  void *memory = nullptr;
  int64_t bytes = 0, capacity = 0;
  /// The positions of the inputs and the outputs that are not tied.
  std::vector<int64_t> freeInputs, freeOutputs;
  /// The records of a whole call.
  std::vector<qfuse_tensor> inputs, outputs;
  std::atomic<int64_t> length = 0;
  std::atomic<bool> busy = false;
};

qfuse_status qfuse_executable_ties(const qfuse_executable *executable,
                                   const qfuse_function *function,
                                   const qfuse_tie **ties, int64_t *count) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    requireArgument(ties, "ties");
    requireArgument(count, "count");
    const qfuse_program &program = *qfuse_executable_program(executable);
    if (!function)
      function = findFunction(program, nullptr);
    *ties = nullptr;
    *count = 0;
    // An older program ends before its ties would start.
    for (int64_t i = 0; program.abi_version >= 3 && i < program.tie_count; ++i)
      if (&program.functions[program.ties[i].function] == function &&
          !(*count)++)
        *ties = &program.ties[i];
  });
}

static int64_t multiplySizes(int64_t lhs, int64_t rhs) {
  constexpr int64_t largest = int64_t(1) << 46;
  if (rhs && lhs > largest / rhs)
    throw Failure{"the size of the cache overflows", QFUSE_OUT_OF_MEMORY};
  return lhs * rhs;
}

static Buffer layOut(const qfuse_function &function, const qfuse_tie &tie,
                     int64_t capacity, int64_t batch) {
  const qfuse_value &input = function.inputs[tie.input];
  auto refuse = [&](const std::string &fault) {
    throw Failure{"the cache's input " +
                  (*input.name ? "'" + std::string(input.name) + "'"
                               : to_string(tie.input)) +
                  " " + fault};
  };
  Buffer buffer;
  buffer.tie = tie;
  int64_t unknown = 0;
  for (int64_t axis = 0; axis < input.rank; ++axis) {
    int64_t extent = input.extents[axis];
    if (extent < 0)
      extent = axis == tie.axis ? capacity
                                : function.outputs[tie.output].extents[axis];
    unknown += extent < 0;
    buffer.extents.push_back(extent < 0 ? batch : extent);
  }
  if (unknown > 1)
    refuse("has " + to_string(unknown) +
           " dynamic axes beside its length, and only the batch can be given");
  if (!unknown && batch != 1 && batch != buffer.extents[0])
    refuse("has no dynamic axis for a batch of " + to_string(batch));

  int64_t count = 1;
  buffer.strides.resize(input.rank);
  for (int64_t axis = input.rank; axis--;) {
    buffer.strides[axis] = count;
    count = multiplySizes(count, buffer.extents[axis]);
  }
  constexpr int64_t line = 64;
  buffer.bytes =
      (multiplySizes(count, qfuse_dtype_size(input.dtype)) / line + 1) * line;
  buffer.offered = buffer.extents;
  buffer.capacity = buffer.extents[tie.axis];
  if (tie.grows)
    buffer.extents[tie.axis] = 0;
  return buffer;
}

static void mapBuffers(qfuse_cache &cache) {
  for (const Buffer &buffer : cache.buffers)
    cache.bytes = multiplySizes(cache.bytes + buffer.bytes, 1);
  void *memory = mmap(nullptr, cache.bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    throw Failure{"cannot map " + to_string(cache.bytes) + " bytes for a cache",
                  QFUSE_OUT_OF_MEMORY};
  cache.memory = memory;
  // The first position of each head would take a whole huge page.
  madvise(memory, cache.bytes, MADV_NOHUGEPAGE);
  char *next = static_cast<char *>(memory);
  for (Buffer &buffer : cache.buffers) {
    const qfuse_value &input = cache.function->inputs[buffer.tie.input];
    buffer.view = {next,       qfuse_dtype(input.dtype), 0,
                   input.rank, buffer.extents.data(),    buffer.strides.data()};
    next += buffer.bytes;
  }
}

static std::vector<int64_t> findFree(const qfuse_cache &cache, int64_t count,
                                     int64_t qfuse_tie::*position) {
  std::vector<bool> tied(count);
  for (const Buffer &buffer : cache.buffers)
    tied[buffer.tie.*position] = true;
  std::vector<int64_t> others;
  for (int64_t i = 0; i < count; ++i)
    if (!tied[i])
      others.push_back(i);
  return others;
}

qfuse_status qfuse_cache_create(qfuse_executable *executable,
                                const qfuse_function *function,
                                int64_t capacity, int64_t batch,
                                qfuse_cache **cache) {
  return reportFailure([&] {
    requireArgument(cache, "cache");
    *cache = nullptr;
    requireArgument(executable, "executable");
    if (!function)
      function = findFunction(*qfuse_executable_program(executable), nullptr);
    if (capacity < 1 || batch < 1)
      throw Failure{"a cache needs a capacity and a batch of 1 or more"};
    const qfuse_tie *ties = nullptr;
    int64_t count = 0;
    requireSuccess(qfuse_executable_ties(executable, function, &ties, &count));
    if (!count)
      throw Failure{"the model has no cache: none of its outputs is an input "
                    "with positions appended"};

    auto made = std::make_unique<qfuse_cache>();
    made->executable = executable;
    made->function = function;
    made->capacity = capacity;
    for (int64_t i = 0; i < count; ++i)
      made->buffers.push_back(layOut(*function, ties[i], capacity, batch));
    mapBuffers(*made);
    made->freeInputs =
        findFree(*made, function->input_count, &qfuse_tie::input);
    made->freeOutputs =
        findFree(*made, function->output_count, &qfuse_tie::output);
    made->inputs.resize(function->input_count);
    made->outputs.resize(function->output_count);
    *cache = made.release();
  });
}

void qfuse_cache_destroy(qfuse_cache *cache) { delete cache; }

int64_t qfuse_cache_length(const qfuse_cache *cache) {
  return cache ? cache->length.load() : 0;
}

/// Huge pages are read a seventh faster, but come whole. Moving to them later
/// would take as long as they save in hundreds of steps.
void qfuse_cache_expect(qfuse_cache *cache, int64_t length) {
  if (cache && length > cache->capacity / 2)
    madvise(cache->memory, cache->bytes, MADV_HUGEPAGE);
}

qfuse_status qfuse_cache_truncate(qfuse_cache *cache, int64_t length) {
  return reportFailure([&] {
    requireArgument(cache, "cache");
    Turn turn(cache->busy);
    if (length < 0 || length > cache->length)
      throw Failure{"a cache of length " + to_string(cache->length) +
                    " cannot be cut to " + to_string(length)};
    for (Buffer &buffer : cache->buffers)
      if (int64_t &own = buffer.extents[buffer.tie.axis]; buffer.tie.grows)
        own = std::min(own, length);
    cache->length = length;
  });
}

const qfuse_tensor *qfuse_cache_tensor(const qfuse_cache *cache,
                                       int64_t index) {
  if (!cache || index < 0 || size_t(index) >= cache->buffers.size())
    return nullptr;
  return &cache->buffers[index].view;
}

/// Fills the records of the tied inputs and outputs.
static void offerBuffers(qfuse_cache &cache) {
  for (Buffer &buffer : cache.buffers) {
    qfuse_tensor &input = cache.inputs[buffer.tie.input];
    qfuse_tensor &output = cache.outputs[buffer.tie.output];
    input = buffer.view;
    // The entry point derives the strides from the capacity.
    input.strides = nullptr;
    output = input;
    buffer.offered[buffer.tie.axis] = buffer.capacity;
    output.extents = buffer.offered.data();
  }
}

static void takeLengths(qfuse_cache &cache) {
  int64_t longest = 0;
  for (Buffer &buffer : cache.buffers)
    if (int64_t axis = buffer.tie.axis; buffer.tie.grows)
      longest = std::max(longest, buffer.extents[axis] = buffer.offered[axis]);
  cache.length = longest;
}

qfuse_status qfuse_cache_profile(
    qfuse_cache *cache, const qfuse_tensor *inputs, int64_t inputCount,
    qfuse_tensor *outputs, int64_t outputCount,
    void (*visit)(void *, const qfuse_profile_event *), void *user) {
  return reportFailure([&] {
    if (outputCount)
      requireArgument(outputs, "outputs");
    std::fill_n(outputs, outputCount, qfuse_tensor{});
    requireArgument(cache, "cache");
    if (size_t(inputCount) != cache->freeInputs.size())
      throw Failure{"the model takes " + to_string(cache->freeInputs.size()) +
                    " inputs beside its cache, but got " +
                    to_string(inputCount)};
    if (size_t(outputCount) != cache->freeOutputs.size())
      throw Failure{"the model gives " + to_string(cache->freeOutputs.size()) +
                    " outputs beside its cache, but there is room for " +
                    to_string(outputCount)};
    if (inputCount)
      requireArgument(inputs, "inputs");

    Turn turn(cache->busy);
    for (int64_t i = 0; i < inputCount; ++i)
      cache->inputs[cache->freeInputs[i]] = inputs[i];
    offerBuffers(*cache);
    checkInputs(*cache->function, cache->inputs.data(), cache->inputs.size());
    try {
      callEntry(*cache->executable, *cache->function, cache->inputs.data(),
                cache->outputs.data(), visit, user);
    } catch (...) {
      for (int64_t position : cache->freeOutputs)
        qfuse_output_free(&cache->outputs[position]);
      throw;
    }
    for (int64_t i = 0; i < outputCount; ++i)
      std::swap(outputs[i], cache->outputs[cache->freeOutputs[i]]);
    takeLengths(*cache);
  });
}

qfuse_status qfuse_cache_run(qfuse_cache *cache, const qfuse_tensor *inputs,
                             int64_t inputCount, qfuse_tensor *outputs,
                             int64_t outputCount) {
  return qfuse_cache_profile(cache, inputs, inputCount, outputs, outputCount,
                             nullptr, nullptr);
}

int32_t qfuse_tensors_agree(const qfuse_tensor *lhs, const qfuse_tensor *rhs) {
  return lhs->dtype == rhs->dtype && lhs->rank == rhs->rank &&
         std::equal(lhs->extents, lhs->extents + lhs->rank, rhs->extents);
}

int64_t qfuse_output_capacity(const qfuse_tensor *output, int64_t axis) {
  bool offers = output && output->data && axis >= 0 && axis < output->rank;
  return offers ? output->extents[axis] : 0;
}

qfuse_status qfuse_output_tie(qfuse_context *context, qfuse_dtype dtype,
                              int64_t rank, const int64_t *extents,
                              qfuse_tensor *output, int64_t axis) {
  if (!output || !output->data)
    return qfuse_output_alloc(context, dtype, rank, extents, output);
  if (output->dtype != dtype || output->rank != rank || axis >= rank)
    return qfuse_fail(context, QFUSE_INVALID_ARGUMENT,
                      "the cache has the wrong type or rank");
  for (int64_t i = 0; i < rank; ++i) {
    int64_t room = output->extents[i];
    if (i == axis ? extents[i] < 0 || extents[i] > room : extents[i] != room)
      return qfuse_fail_with_values(
          context, QFUSE_INVALID_ARGUMENT,
          i == axis
              ? "the cache has room for {0} positions, not for {1}"
              : "the cache has an extent of {0}, where the call needs {1}",
          room, extents[i]);
  }
  if (axis >= 0)
    const_cast<int64_t *>(output->extents)[axis] = extents[axis];
  return qfuse_context_status(context);
}
