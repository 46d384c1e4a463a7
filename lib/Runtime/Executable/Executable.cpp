//===- Executable.cpp - Making and running executables --------------------===//

#include "Entry.h"
#include "Failure.h"
#include "Inputs.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <memory>

using namespace qfuse::executable;
using std::to_string;

struct qfuse_executable {
  ~qfuse_executable() {
    for (std::atomic<qfuse_context *> &slot : idleContexts)
      qfuse_context_destroy(slot);
    qfuse_model_destroy(model);
    if (release)
      release(owner);
  }

  qfuse_context *takeContext() {
    qfuse_context *context = nullptr;
    for (std::atomic<qfuse_context *> &slot : idleContexts)
      if (slot.load() && (context = slot.exchange(nullptr)))
        return context;
    requireSuccess(qfuse_context_create(model, &context));
    return context;
  }

  /// Ends a call. To each idle context it counts as one that needed nothing, so
  /// that what a burst of calls has left goes back to the system.
  void returnContext(qfuse_context *context) {
    qfuse_context_reset(context);
    for (size_t i = 0; i < usedSlots; ++i) {
      std::atomic<qfuse_context *> &slot = idleContexts[i];
      qfuse_context *idle = slot.load() ? slot.exchange(nullptr) : nullptr;
      if (!idle)
        continue;
      qfuse_context_reset(idle);
      park(idle, i);
    }
    park(context, 0);
  }

  /// Puts a context in the first free slot from `first` on.
  void park(qfuse_context *context, size_t first) {
    for (size_t i = first; i < idleContexts.size(); ++i) {
      qfuse_context *none = nullptr;
      if (!idleContexts[i].compare_exchange_strong(none, context))
        continue;
      for (size_t used = usedSlots; used <= i;)
        usedSlots.compare_exchange_weak(used, i + 1);
      return;
    }
    qfuse_context_destroy(context);
  }

  const qfuse_program *program = nullptr;
  qfuse_model *model = nullptr;
  /// There is no lock here for a fork to leave held.
  std::array<std::atomic<qfuse_context *>, 256> idleContexts = {};
  std::atomic<size_t> usedSlots = 0;
  void (*release)(void *) = nullptr;
  void *owner = nullptr;
};

static thread_local std::string lastError;

const char *qfuse_last_error() { return lastError.c_str(); }

qfuse_status qfuse_set_last_error(qfuse_status status, const char *message) {
  try {
    lastError = message ? message : qfuse_status_string(status);
  } catch (const std::bad_alloc &) {
    lastError = "out of memory"; // Short enough to need none.
  }
  return status;
}

int32_t qfuse_cpu_level() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v4"))
    return 4;
  if (__builtin_cpu_supports("x86-64-v3"))
    return 3;
  if (__builtin_cpu_supports("x86-64-v2"))
    return 2;
#endif
  return 0;
}

static void checkProgram(const qfuse_program &program) {
  if (program.abi_version < 1 || program.abi_version > QFUSE_ABI_VERSION)
    throw Failure{"the model was compiled for ABI version " +
                      to_string(program.abi_version) +
                      ", but this runtime has version " +
                      to_string(QFUSE_ABI_VERSION),
                  QFUSE_UNSUPPORTED};
  if (program.cpu_level > qfuse_cpu_level())
    throw Failure{"the model was compiled for x86-64-v" +
                      to_string(program.cpu_level) +
                      ", which this CPU lacks; compile it without --cpu",
                  QFUSE_UNSUPPORTED};
}

qfuse_status qfuse_executable_create(const qfuse_program *program,
                                     int32_t threads,
                                     qfuse_executable **executable) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    *executable = nullptr;
    requireArgument(program, "program");
    checkProgram(*program);
    if (threads < 0 || threads > QFUSE_MAX_THREADS)
      throw Failure{"the thread count must be from 0 to " +
                    to_string(QFUSE_MAX_THREADS) + ", not " +
                    to_string(threads)};
    qfuse_model_options options = {};
    options.size = sizeof(options);
    options.threads = threads;
    options.kernels = program->kernels;
    options.int8 = program->int8;
    options.precision = program->precision;
    options.weights = program->weights;
    options.weight_count = program->weight_count;
    auto made = std::make_unique<qfuse_executable>();
    made->program = program;
    requireSuccess(qfuse_model_create(&options, &made->model));
    *executable = made.release();
  });
}

void qfuse_executable_set_owner(qfuse_executable *executable,
                                void (*release)(void *), void *owner) {
  executable->release = release;
  executable->owner = owner;
}

void qfuse_executable_destroy(qfuse_executable *executable) {
  delete executable;
}

const qfuse_program *
qfuse_executable_program(const qfuse_executable *executable) {
  return executable ? executable->program : nullptr;
}

qfuse_model *qfuse_executable_model(const qfuse_executable *executable) {
  return executable ? executable->model : nullptr;
}

const qfuse_function *
qfuse::executable::findFunction(const qfuse_program &program,
                                const char *name) {
  if (!name && program.function_count == 1)
    return program.functions;
  const char *wanted = name ? name : "main";
  for (int64_t i = 0; i < program.function_count; ++i)
    if (std::strcmp(program.functions[i].name, wanted) == 0)
      return &program.functions[i];
  std::string message = std::string("the model has no function '") + wanted;
  for (int64_t i = 0; i < program.function_count; ++i)
    message += (i ? "', '" : "'; choose an entry from '") +
               std::string(program.functions[i].name);
  throw Failure{message + "'"};
}

qfuse_status qfuse_executable_find(const qfuse_executable *executable,
                                   const char *name,
                                   const qfuse_function **function) {
  return reportFailure([&] {
    requireArgument(executable, "executable");
    requireArgument(function, "function");
    *function = findFunction(*executable->program, name);
  });
}

void qfuse::executable::callEntry(
    qfuse_executable &executable, const qfuse_function &function,
    const qfuse_tensor *inputs, qfuse_tensor *outputs,
    void (*visit)(void *, const qfuse_profile_event *), void *user) {
  auto giveBack = [&](qfuse_context *context) {
    executable.returnContext(context);
  };
  std::unique_ptr<qfuse_context, decltype(giveBack)> context(
      executable.takeContext(), giveBack);
  qfuse_context_set_profiling(context.get(), visit != nullptr);
  inputs = normalizeBooleans(context.get(), inputs, function.input_count);
  if (qfuse_status status = function.entry(context.get(), inputs, outputs))
    throw Failure{qfuse_context_message(context.get()), status};
  if (!visit)
    return;
  int64_t count = 0;
  const qfuse_profile_event *events =
      qfuse_context_profile(context.get(), &count);
  for (int64_t i = 0; i < count; ++i)
    visit(user, &events[i]);
}

qfuse_status qfuse_executable_profile(
    qfuse_executable *executable, const qfuse_function *function,
    const qfuse_tensor *inputs, int64_t inputCount, qfuse_tensor *outputs,
    int64_t outputCount, void (*visit)(void *, const qfuse_profile_event *),
    void *user) {
  return reportFailure([&] {
    if (outputCount)
      requireArgument(outputs, "outputs");
    std::fill_n(outputs, outputCount, qfuse_tensor{});
    requireArgument(executable, "executable");
    if (!function)
      function = findFunction(*executable->program, nullptr);
    if (outputCount != function->output_count)
      throw Failure{"the model gives " + to_string(function->output_count) +
                    " outputs, but there is room for " +
                    to_string(outputCount)};
    checkInputs(*function, inputs, inputCount);

    try {
      callEntry(*executable, *function, inputs, outputs, visit, user);
    } catch (...) {
      for (int64_t i = 0; i < outputCount; ++i)
        qfuse_output_free(&outputs[i]);
      throw;
    }
  });
}

qfuse_status qfuse_executable_run(qfuse_executable *executable,
                                  const qfuse_function *function,
                                  const qfuse_tensor *inputs,
                                  int64_t inputCount, qfuse_tensor *outputs,
                                  int64_t outputCount) {
  return qfuse_executable_profile(executable, function, inputs, inputCount,
                                  outputs, outputCount, nullptr, nullptr);
}
