//===- Observer.cpp - Watches tensors while a model runs ------------------===//

#include "Observer.h"

#include "Engine/Compiler/Engine.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "qfuse/Dialect/QFuse/IR/Builders.h"

using namespace mlir;
using namespace mlir::qfuse;

static constexpr StringLiteral kCallbackPrefix = "qfuse_observe_";

/// Generated code calls back on the thread that runs the model.
static thread_local Observer *activeObserver = nullptr;

void Observer::watch(OpBuilder &builder, ValueRange tensors,
                     Callback callback) {
  Location loc = tensors[0].getLoc();
  Value operands[] = {
      createScalar(builder, loc, builder.getI64Type(), callbacks.size()),
      tensors.front(), tensors.back()};
  OpBuilder declarations = OpBuilder::atBlockEnd(module.getBody());
  auto callee = func::FuncOp::create(
      declarations, loc, (kCallbackPrefix + Twine(callbacks.size())).str(),
      builder.getFunctionType(ValueRange(operands), {}));
  callee.setPrivate();
  func::CallOp::create(builder, loc, callee, operands);
  callbacks.push_back(std::move(callback));
}

/// Appends the elements of the axes from `axis` on.
static void gather(const qfuse_tensor &tensor, const float *from, int64_t axis,
                   float *&to) {
  int64_t extent = tensor.extents[axis], stride = tensor.strides[axis];
  if (axis + 1 == tensor.rank && stride == 1) {
    to = std::copy_n(from, extent, to);
    return;
  }
  for (int64_t index = 0; index < extent; ++index) {
    if (axis + 1 == tensor.rank)
      *to++ = from[index * stride];
    else
      gather(tensor, from + index * stride, axis + 1, to);
  }
}

/// The elements in row-major order, copied to `storage` if need be.
static llvm::Expected<ArrayRef<float>>
getElements(const qfuse_tensor &tensor, SmallVector<float, 0> &storage) {
  const auto *data = static_cast<const float *>(tensor.data);
  int64_t count = 1;
  bool dense = true;
  for (int64_t axis = tensor.rank; axis-- > 0; count *= tensor.extents[axis])
    dense &= !tensor.strides || tensor.extents[axis] == 1 ||
             tensor.strides[axis] == count;
  if (dense || count == 0)
    return ArrayRef(data, count);
  if (llvm::Error error = checkMemory(count * sizeof(float)))
    return error;
  storage.resize_for_overwrite(count);
  float *to = storage.data();
  gather(tensor, data, 0, to);
  return ArrayRef(storage);
}

qfuse_status Observer::receive(qfuse_context *context,
                               const qfuse_tensor *index,
                               const qfuse_tensor *first,
                               const qfuse_tensor *second) {
  int64_t which;
  std::memcpy(&which, index->data, sizeof(which));
  SmallVector<float, 0> storage[2];
  ArrayRef<float> elements[2];
  llvm::Error shortage = getElements(*first, storage[0]).moveInto(elements[0]);
  elements[1] = elements[0];
  if (!shortage && first->data != second->data)
    shortage = getElements(*second, storage[1]).moveInto(elements[1]);
  if (shortage)
    return qfuse_fail(context, QFUSE_OUT_OF_MEMORY,
                      toString(std::move(shortage)).c_str());
  if (llvm::Error error = activeObserver->callbacks[which](elements))
    return qfuse_fail(context, QFUSE_INVALID_ARGUMENT,
                      toString(std::move(error)).c_str());
  return QFUSE_OK;
}

llvm::Error Observer::run(ArrayRef<CalibrationBatch> batches, StringRef stage,
                          const QuantizeOptions &options) {
  auto report = [&](size_t done) {
    if (options.progress)
      options.progress(stage, done, batches.size());
  };
  report(0);
  CompileOptions compileOptions;
  compileOptions.threads = options.threads;
  compileOptions.resolveSymbol = [](StringRef symbol) {
    return symbol.starts_with(kCallbackPrefix)
               ? reinterpret_cast<void *>(&receive)
               : nullptr;
  };
  llvm::Expected<Model> model = compile(module, compileOptions);
  if (!model)
    return model.takeError();
  llvm::Expected<const qfuse_function *> function = model->find(options.entry);
  if (!function)
    return function.takeError();

  for (auto [index, batch] : llvm::enumerate(batches)) {
    activeObserver = this;
    llvm::Expected<std::vector<Tensor>> outputs = model->run(
        llvm::to_vector_of<Tensor, 4>(llvm::make_second_range(batch.inputs)),
        *function);
    activeObserver = nullptr;
    if (!outputs)
      return withContext(batch.name, outputs.takeError());
    report(index + 1);
  }
  return llvm::Error::success();
}
