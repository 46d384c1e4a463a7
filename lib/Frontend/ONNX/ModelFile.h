//===- ModelFile.h - A parsed model and the data of its tensors -*- C++ -*-===//

#ifndef QFUSE_LIB_FRONTEND_ONNX_MODELFILE_H
#define QFUSE_LIB_FRONTEND_ONNX_MODELFILE_H

#include "qfuse/Import/ONNX.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

#include <unordered_map>

// The configuration that the onnx_proto library is built with.
#define ONNX_ML 1
#include <onnx/onnx_pb.h>

namespace mlir::qfuse::onnx_import {

/// The element type that ONNX numbers `dataType`.
llvm::Expected<Type> getElementType(MLIRContext *context, int64_t dataType);

class ModelFile {
public:
  /// External data must lie in one of `folders`, relative to the first.
  ModelFile(std::unique_ptr<llvm::MemoryBuffer> contents,
            SmallVector<std::string> folders, const ONNXImportOptions &options)
      : options(options), contents(std::move(contents)),
        folders(std::move(folders)) {}

  llvm::Error parse();

  llvm::Expected<ElementsAttr> readTensor(MLIRContext *context,
                                          const onnx::TensorProto &tensor);

  /// The bytes of an int4 or uint4 tensor, as a vector of `byteType`.
  llvm::Expected<ElementsAttr> readPacked(Type byteType,
                                          const onnx::TensorProto &tensor);

  onnx::ModelProto model;
  const ONNXImportOptions &options;

private:
  using File = std::shared_ptr<llvm::MemoryBuffer>;
  struct Data {
    StringRef bytes;
    File file;
  };

  llvm::Expected<File> openExternal(StringRef location);
  llvm::Expected<Data> findExternal(const onnx::TensorProto &tensor,
                                    uint64_t size);
  ElementsAttr fromBytes(RankedTensorType type, const Data &data);
  llvm::Expected<ElementsAttr> readAs(RankedTensorType type,
                                      const onnx::TensorProto &tensor);

  File contents;
  SmallVector<std::string> folders;
  llvm::StringMap<File> externalFiles;

  /// The raw data of the graph's initializers, which protobuf never sees.
  std::unordered_map<const onnx::TensorProto *, StringRef> rawData;
  int64_t numMapped = 0;
};

} // namespace mlir::qfuse::onnx_import

#endif // QFUSE_LIB_FRONTEND_ONNX_MODELFILE_H
