//===- Descriptor.cpp - The qfuse_program, as LLVM constants --------------===//
//
// Every field of the records in qfuse-c/Executable.h is a pointer or an i64,
// and is listed here in the order of its declaration.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Dialect/QFuseRT/Utils/RuntimeBuilder.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

using namespace mlir::qfuse;
using llvm::ArrayRef;
using llvm::Constant;
using llvm::GlobalValue;

namespace {

class DescriptorBuilder {
public:
  explicit DescriptorBuilder(llvm::Module &code)
      : code(code), pointer(llvm::PointerType::getUnqual(code.getContext())) {}

  llvm::GlobalVariable *build(const Program &program) {
    llvm::SmallVector<Constant *> ties;
    for (auto [index, entry] : llvm::enumerate(program.entries))
      for (const EntryTie &tie : entry.ties)
        ties.push_back(
            record({integer(index), integer(tie.input), integer(tie.output),
                    integer(tie.axis), integer(tie.grows)}));
    return global(record({
        integer(QFUSE_ABI_VERSION),
        integer(program.target.level),
        integer(program.options.kernels),
        integer(program.options.int8),
        integer(program.options.precision),
        integer(program.entries.size()),
        array(program.entries, [&](auto &entry) { return function(entry); }),
        integer(program.weightTable.size()),
        weights(program),
        string(program.report),
        integer(ties.size()),
        array(ties, [](Constant *tie) { return tie; }),
    }));
  }

private:
  Constant *function(const EntrySignature &entry) {
    auto describe = [&](const EntryValue &each) { return value(each); };
    return record({string(entry.name), code.getFunction(entry.getSymbol()),
                   integer(entry.inputs.size()), array(entry.inputs, describe),
                   integer(entry.outputs.size()),
                   array(entry.outputs, describe)});
  }

  Constant *value(const EntryValue &value) {
    auto extent = [&](int64_t size) {
      return integer(mlir::ShapedType::isDynamic(size) ? -1 : size);
    };
    return record(
        {string(value.name),
         integer(getRuntimeType(value.type.getElementType())),
         integer(value.type.getRank()), array(value.type.getShape(), extent),
         array(value.dims, [&](llvm::StringRef dim) { return string(dim); })});
  }

  Constant *weights(const Program &program) {
    llvm::Type *byte = llvm::Type::getInt8Ty(code.getContext());
    Constant *base = program.weightSymbol.empty()
                         ? nullptr
                         : code.getOrInsertGlobal(program.weightSymbol, byte);
    return array(program.weightTable, [&](const qfuse_weight &weight) {
      Constant *place = integer(reinterpret_cast<intptr_t>(weight.data));
      return record(
          {base ? llvm::ConstantExpr::getGetElementPtr(byte, base, place)
                : llvm::ConstantExpr::getIntToPtr(place, pointer),
           integer(weight.bytes), integer(weight.release)});
    });
  }

  Constant *integer(int64_t value) {
    return llvm::ConstantInt::getSigned(
        llvm::Type::getInt64Ty(code.getContext()), value);
  }

  Constant *string(llvm::StringRef text) {
    return global(llvm::ConstantDataArray::getString(code.getContext(), text));
  }

  Constant *record(ArrayRef<Constant *> fields) {
    return llvm::ConstantStruct::getAnon(fields);
  }

  template <typename Range, typename Describe>
  Constant *array(const Range &items, Describe describe) {
    if (items.empty())
      return llvm::ConstantPointerNull::get(pointer);
    auto elements = llvm::map_to_vector(items, describe);
    auto *type = llvm::ArrayType::get(elements[0]->getType(), elements.size());
    return global(llvm::ConstantArray::get(type, elements));
  }

  llvm::GlobalVariable *global(Constant *value) {
    return new llvm::GlobalVariable(code, value->getType(), /*isConstant=*/true,
                                    GlobalValue::PrivateLinkage, value);
  }

  llvm::Module &code;
  llvm::PointerType *pointer;
};

} // namespace

llvm::Error mlir::qfuse::addDescriptor(llvm::Module &code,
                                       const Program &program) {
  for (const EntrySignature &entry : program.entries)
    if (!code.getFunction(entry.getSymbol()))
      return llvm::createStringError("the module lacks its entry point " +
                                     entry.getSymbol());
  // Several models may share a process, each with its own qfuse_entry_main.
  for (GlobalValue &symbol : code.global_values())
    if (!symbol.isDeclaration())
      symbol.setLinkage(GlobalValue::InternalLinkage);

  llvm::GlobalVariable *descriptor = DescriptorBuilder(code).build(program);
  descriptor->setName(QFUSE_PROGRAM_SYMBOL);
  descriptor->setLinkage(GlobalValue::ExternalLinkage);
  if (!program.alias.empty())
    llvm::GlobalAlias::create(program.alias, descriptor);
  return llvm::Error::success();
}
