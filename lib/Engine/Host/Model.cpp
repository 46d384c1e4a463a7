//===- Model.cpp - A model that is ready to run ---------------------------===//

#include "Model.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace llvm;
using namespace mlir::qfuse;

Error mlir::qfuse::toError(qfuse_status status) {
  if (status == QFUSE_OK)
    return Error::success();
  std::error_code code = inconvertibleErrorCode();
  if (status == QFUSE_OUT_OF_MEMORY)
    code = std::make_error_code(std::errc::not_enough_memory);
  else if (status == QFUSE_INTERRUPTED)
    code = std::make_error_code(std::errc::interrupted);
  return createStringError(code, Twine(qfuse_last_error()));
}

Error mlir::qfuse::checkInterrupt() {
  if (!qfuse_is_interrupted())
    return Error::success();
  return createStringError(std::errc::interrupted, "interrupted");
}

Expected<Model> Model::open(StringRef path, int threads) {
  qfuse_executable *executable;
  if (Error error = toError(
          qfuse_executable_open(path.str().c_str(), threads, &executable)))
    return error;
  return Model(executable);
}

Expected<const qfuse_function *> Model::find(StringRef name) const {
  const qfuse_function *function;
  if (Error error = toError(qfuse_executable_find(
          get(), name.empty() ? nullptr : name.str().c_str(), &function)))
    return error;
  return function;
}

static Tensor adoptOutput(qfuse_tensor output) {
  std::shared_ptr<void> elements(
      output.data, [output](void *) mutable { qfuse_output_free(&output); });
  return Tensor(output.dtype, ArrayRef(output.extents, output.rank), elements);
}

Expected<std::vector<Tensor>> Model::run(ArrayRef<Tensor> inputs,
                                         const qfuse_function *function,
                                         Profile *profile) const {
  if (!function)
    if (Error error = find().moveInto(function))
      return error;
  auto views = map_to_vector<4>(
      inputs, [](const Tensor &input) { return input.getView(); });
  SmallVector<qfuse_tensor, 4> outputs(function->output_count);
  auto record = +[](void *profile, const qfuse_profile_event *event) {
    static_cast<Profile *>(profile)->push_back(*event);
  };
  if (Error error = toError(qfuse_executable_profile(
          get(), function, views.data(), views.size(), outputs.data(),
          outputs.size(), profile ? record : nullptr, profile)))
    return error;
  std::vector<Tensor> tensors;
  llvm::transform(outputs, std::back_inserter(tensors), adoptOutput);
  return tensors;
}

Expected<std::string> Model::getReport() const {
  std::string report;
  auto append = [](void *report, const char *bytes, int64_t size) {
    static_cast<std::string *>(report)->append(bytes, size);
  };
  if (Error error = toError(qfuse_executable_report(get(), append, &report)))
    return error;
  return report;
}
