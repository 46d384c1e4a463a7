//===- Kernel.cpp - A compiled group, as ONNX Runtime runs it -------------===//

#include "Kernel.h"

#include "qfuse-c/Host.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <thread>

using namespace qfuse::provider;

/// Python's InferenceSession would answer ORT_EP_FAIL by dropping the provider.
static void checkRun(qfuse_status status) {
  if (status != QFUSE_OK)
    throw Ort::Exception(qfuse_last_error(), status == QFUSE_INVALID_ARGUMENT
                                                 ? ORT_INVALID_ARGUMENT
                                                 : ORT_FAIL);
}

/// ONNX Runtime does not tell the size of its pool. So every thread that takes
/// a task is held there, until there is one for each CPU or no more turn up.
static int32_t countPool(const Ort::KernelContext &context, size_t most) {
  struct Meeting {
    size_t most;
    std::mutex mutex = {};
    std::condition_variable news = {};
    size_t present = 0;
    bool isOver = false;
  } meeting{most};
  auto attend = [](void *user, size_t) {
    Meeting &meeting = *static_cast<Meeting *>(user);
    std::unique_lock lock(meeting.mutex);
    if (meeting.isOver)
      return;
    ++meeting.present;
    // Short waits are counted, since a clock also runs while the process is
    // stopped or has used up its quota.
    for (int quiet = 0; quiet < 30 && !meeting.isOver; ++quiet) {
      size_t before = meeting.present;
      if (before == meeting.most)
        break;
      meeting.news.wait_for(lock, std::chrono::milliseconds(1));
      if (meeting.present != before)
        quiet = 0;
    }
    meeting.isOver = true;
    meeting.news.notify_all();
  };
  context.ParallelFor(attend, most, /*num_batch=*/0, &meeting);
  return meeting.present;
}

int32_t ThreadCount::get(const Ort::KernelContext &context) {
  std::call_once(counted, [&] {
    if (threads)
      return;
    int32_t cpus = std::clamp<int32_t>(std::thread::hardware_concurrency(), 1,
                                       QFUSE_MAX_THREADS);
    threads = countPool(context, cpus);
    // Another run may have kept some threads away, and too many cost less than
    // too few.
    if (runs > 1)
      threads = cpus;
  });
  return threads;
}

static std::vector<size_t>
findPositions(const std::vector<std::string> &names,
              const std::vector<Ort::ConstValueInfo> &given) {
  std::unordered_map<std::string, size_t> byName;
  for (size_t position = 0; position < given.size(); ++position)
    byName[given[position].GetName()] = position;
  std::vector<size_t> positions;
  for (const std::string &name : names) {
    auto found = byName.find(name);
    if (found == byName.end())
      throw std::runtime_error("the fused node lacks the value '" + name + "'");
    positions.push_back(found->second);
  }
  return positions;
}

Kernel::Kernel(Blueprint given, Executable compiled, Ort::ConstNode node,
               const Options &options, ThreadCount &threads)
    : OrtNodeComputeInfo{}, blueprint(std::move(given)), options(options),
      threads(threads) {
  std::vector<std::string> inputs;
  std::vector<Shape> shapes;
  for (const Blueprint::Input &input : blueprint.inputs) {
    inputs.push_back(input.name);
    shapes.push_back(input.shape);
  }
  inputPositions = findPositions(inputs, node.GetInputs());
  outputPositions = findPositions(blueprint.outputs, node.GetOutputs());
  if (blueprint.hasGuesses())
    constantPositions = findPositions(blueprint.constants, node.GetInputs());
  variants[shapes].compiled = std::move(compiled);

  ort_version_supported = ORT_API_VERSION;
  CreateState = [](OrtNodeComputeInfo *self, OrtNodeComputeContext *,
                   void **state) noexcept -> OrtStatus * {
    *state = self;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo *self, void *,
               OrtKernelContext *context) noexcept {
    return toStatus(
        [&] { static_cast<Kernel *>(self)->run(Ort::KernelContext(context)); });
  };
  ReleaseState = [](OrtNodeComputeInfo *, void *) noexcept {};
}

static size_t countBytes(qfuse_dtype dtype, int64_t rank,
                         const int64_t *extents) {
  size_t bytes = qfuse_dtype_size(dtype);
  for (int64_t axis = 0; axis < rank; ++axis)
    bytes *= extents[axis];
  return bytes;
}

namespace {

/// One run of a kernel, which lends it the session's threads and memory.
struct Call {
  ~Call() {
    for (qfuse_tensor &output : outputs)
      qfuse_output_free(&output);
  }

  static void runTasks(void *user, int32_t count, void (*task)(void *, size_t),
                       void *closure) noexcept {
    // The runtime does the tasks itself that a failure leaves undone.
    Ort::Status ignored(Ort::GetApi().KernelContext_ParallelFor(
        static_cast<Call *>(user)->context.GetOrtKernelContext(), task, count,
        /*num_batch=*/0, closure));
  }

  static void *placeOutput(void *user, const qfuse_tensor *record,
                           qfuse_dtype dtype, int64_t rank,
                           const int64_t *extents) noexcept {
    Call &call = *static_cast<Call *>(user);
    void *data = nullptr;
    // A failure comes up again when the output is copied.
    Ort::Status ignored(toStatus([&] {
      data = call.getOutput(record - call.outputs.data(), rank, extents);
    }));
    // The caller may have bound an input and an output to one buffer.
    return call.overlapsInput(data, countBytes(dtype, rank, extents)) ? nullptr
                                                                      : data;
  }

  void *getOutput(size_t index, int64_t rank, const int64_t *extents) const {
    return context.GetOutput(positions[index], extents, rank)
        .GetTensorMutableRawData();
  }

  bool overlapsInput(const void *data, size_t size) const {
    auto start = reinterpret_cast<uintptr_t>(data);
    return std::any_of(inputs.begin(), inputs.end(), [&](const auto &input) {
      auto other = reinterpret_cast<uintptr_t>(input.data);
      return other < start + size &&
             start < other + countBytes(input.dtype, input.rank, input.extents);
    });
  }

  Ort::KernelContext context;
  const std::vector<size_t> &positions;
  std::vector<Shape> shapes = {};
  std::vector<qfuse_tensor> inputs = {}, outputs = {};
};

} // namespace

/// The shape to compile an input for, if a call has given it `actual`.
static Shape correctGuess(const Blueprint::Input &input, const Shape &actual) {
  if (!input.isGuess)
    return input.shape;
  Shape shape(actual.size(), -1);
  if (actual.size() != input.shape.size())
    return shape;
  // A list of extents or axes needs a fixed length. Any other axis that turns
  // out to vary becomes dynamic, so that it is compiled for only once more.
  bool isList = input.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 &&
                actual.size() == 1 && actual[0] <= QFUSE_MAX_RANK;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (input.shape[axis] == actual[axis] || (isList && input.shape[axis] >= 0))
      shape[axis] = actual[axis];
  return shape;
}

qfuse_executable *Kernel::prepare(const Ort::KernelContext &context,
                                  const std::vector<Shape> &actual) {
  std::vector<Shape> shapes;
  for (size_t i = 0; i < actual.size(); ++i)
    shapes.push_back(correctGuess(blueprint.inputs[i], actual[i]));
  std::lock_guard lock(preparing);
  Variant &variant = variants[shapes];
  if (!variant.compiled) {
    Blueprint corrected = blueprint;
    for (size_t i = 0; i < shapes.size(); ++i)
      corrected.inputs[i].shape = shapes[i];
    std::vector<Ort::ConstValue> constants;
    for (size_t position : constantPositions)
      constants.push_back(context.GetInput(position));
    variant.compiled = options.compile(corrected.serialize(constants));
  }
  if (!variant.executable) {
    qfuse_executable *made;
    checkRun(qfuse_executable_create(
        qfuse_executable_program(variant.compiled.get()), threads.get(context),
        &made));
    variant.executable.reset(made, qfuse_executable_destroy);
  }
  return variant.executable.get();
}

void Kernel::run(Ort::KernelContext context) {
  Call call{context, outputPositions};
  call.shapes.reserve(inputPositions.size());
  for (size_t position : inputPositions) {
    Ort::ConstValue input = context.GetInput(position);
    Ort::TensorTypeAndShapeInfo type = input.GetTensorTypeAndShapeInfo();
    const auto &shape = call.shapes.emplace_back(type.GetShape());
    call.inputs.push_back({const_cast<void *>(input.GetTensorRawData()),
                           toDtype(type.GetElementType()), 0,
                           static_cast<int64_t>(shape.size()), shape.data(),
                           nullptr});
  }
  call.outputs.resize(outputPositions.size());

  qfuse_executable *executable = prepare(context, call.shapes);
  qfuse_host host = {sizeof(host), &call, Call::runTasks, Call::placeOutput};
  qfuse_set_host(&host);
  qfuse_status status = qfuse_executable_run(
      executable, /*function=*/nullptr, call.inputs.data(), call.inputs.size(),
      call.outputs.data(), call.outputs.size());
  qfuse_set_host(nullptr);
  checkRun(status);

  for (size_t index = 0; index < call.outputs.size(); ++index) {
    const qfuse_tensor &output = call.outputs[index];
    void *data = call.getOutput(index, output.rank, output.extents);
    size_t bytes = countBytes(output.dtype, output.rank, output.extents);
    if (data != output.data && bytes)
      std::memcpy(data, output.data, bytes);
  }
}
