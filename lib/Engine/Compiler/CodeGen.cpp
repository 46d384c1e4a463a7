//===- CodeGen.cpp - From the LLVM dialect to an object file --------------===//

#include "Program.h"

#include "Budget.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm-c/Core.h"
#include "llvm-c/Error.h"
#include "llvm-c/Transforms/PassBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/Object/ArchiveWriter.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir::qfuse;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Loops arrive vectorized, so only their address arithmetic is left to tidy.
/// Layers repeat, and with them the loops: each is compiled once.
static constexpr char kPasses[] =
    "mergefunc,function(sroa,early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg,loop-mssa(loop-rotate,licm)),mergefunc,globaldce";

Target Target::getHost() { return {qfuse_cpu_level(), /*host=*/true}; }

Expected<Target> Target::parse(llvm::StringRef cpu) {
  if (cpu == "portable")
    return Target();
  if (cpu == "native")
    return Target{qfuse_cpu_level()};
#ifdef __x86_64__
  for (int level : {2, 3, 4})
    if (cpu == "x86-64-v" + std::to_string(level))
      return Target{level};
#endif
  return createStringError("unknown CPU '" + cpu +
                           "'; choose portable, native, x86-64-v2, x86-64-v3 "
                           "or x86-64-v4");
}

/// The error for a message from LLVM's C API, which it frees.
static Error takeMessage(char *message) {
  Error error = createStringError(llvm::Twine(message));
  LLVMDisposeMessage(message);
  return error;
}

using Machine = std::unique_ptr<LLVMOpaqueTargetMachine,
                                decltype(&LLVMDisposeTargetMachine)>;

static Expected<Machine> createMachine(const std::string &triple, Target target,
                                       LLVMCodeGenOptLevel level) {
  [[maybe_unused]] static bool initialized =
      !LLVMInitializeNativeTarget() && !LLVMInitializeNativeAsmPrinter();
  LLVMTargetRef architecture;
  char *message;
  if (LLVMGetTargetFromTriple(triple.c_str(), &architecture, &message))
    return takeMessage(message);

  std::string cpu, features;
  if (target.host) {
    cpu = llvm::sys::getHostCPUName();
    for (auto &[name, present] : llvm::sys::getHostCPUFeatures())
      features +=
          (features.empty() ? "" : ",") + ((present ? "+" : "-") + name).str();
  } else if (target.level) {
    cpu = "x86-64-v" + std::to_string(target.level);
  }
  return Machine(LLVMCreateTargetMachine(architecture, triple.c_str(),
                                         cpu.c_str(), features.c_str(), level,
                                         LLVMRelocPIC, LLVMCodeModelSmall),
                 LLVMDisposeTargetMachine);
}

static Expected<std::unique_ptr<llvm::Module>>
translate(mlir::ModuleOp module, llvm::LLVMContext &context) {
  mlir::registerBuiltinDialectTranslation(*module.getContext());
  mlir::registerLLVMDialectTranslation(*module.getContext());
  std::unique_ptr<llvm::Module> code;
  if (Error error = captureErrors(module.getContext(), [&] {
        code = mlir::translateModuleToLLVMIR(module, context, "model");
        return mlir::success(code != nullptr);
      }))
    return error;
  return code;
}

static Error optimize(llvm::Module &code, const Machine &machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error =
      LLVMRunPasses(llvm::wrap(&code), kPasses, machine.get(), options);
  LLVMDisposePassBuilderOptions(options);
  return llvm::unwrap(error);
}

namespace {

/// LLVM cannot be stopped, but it can skip every pass that is optional.
struct Interrupter : llvm::OptPassGate {
  bool isEnabled() const override { return qfuse_is_interrupted(); }
  bool shouldRunPass(llvm::StringRef, llvm::StringRef) const override {
    return false;
  }
};

} // namespace

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
emit(llvm::Module &code, const Machine &machine) {
  if (Error error = addBuiltins(code))
    return error;
  char *message;
  LLVMMemoryBufferRef object;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), llvm::wrap(&code),
                                          LLVMObjectFile, &message, &object))
    return takeMessage(message);
  std::unique_ptr<llvm::MemoryBuffer> owned(llvm::unwrap(object));
  if (Error error = checkInterrupt())
    return error;
  return owned;
}

/// Moves the functions that are worth optimizing to a module of their own. An
/// optimizing backend runs its register allocator even on `optnone` functions,
/// which takes most of a compile, and more than linear time.
static std::unique_ptr<llvm::Module> takeLoops(llvm::Module &code) {
  // The quick allocator never reuses a stack slot, so this bounds a frame.
  constexpr unsigned mostInstructions = 1 << 17;
  llvm::ValueToValueMapTy copies;
  std::unique_ptr<llvm::Module> loops =
      CloneModule(code, copies, [&](const llvm::GlobalValue *value) {
        const auto *function = llvm::dyn_cast<llvm::Function>(value);
        return function && (!function->hasOptNone() ||
                            function->getInstructionCount() > mostInstructions);
      });
  for (llvm::GlobalValue &value : code.global_values()) {
    auto *copy = llvm::cast<llvm::GlobalValue>(copies[&value]);
    if (copy->isDeclaration() && copy->use_empty()) {
      copy->eraseFromParent();
      continue;
    }
    if (!copy->isDeclaration())
      llvm::cast<llvm::Function>(value).deleteBody();
    for (llvm::GlobalValue *shared : {&value, copy}) {
      shared->setLinkage(llvm::GlobalValue::ExternalLinkage);
      shared->setVisibility(llvm::GlobalValue::DefaultVisibility);
      shared->setDSOLocal(false);
    }
  }
  return loops;
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
generate(const Program &program) {
  std::string triple = llvm::sys::getProcessTriple();
  Expected<Machine> machine =
      createMachine(triple, program.target, LLVMCodeGenLevelDefault);
  if (!machine)
    return machine.takeError();
  Interrupter gate;
  llvm::LLVMContext context;
  context.setOptPassGate(gate);
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> code;
  if (Error error = translate(program.module, context).moveInto(code))
    return error;
  code->setTargetTriple(llvm::Triple(triple));
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine->get());
  LLVMSetModuleDataLayout(llvm::wrap(code.get()), layout);
  LLVMDisposeTargetData(layout);

  if (Error error = addDescriptor(*code, program))
    return error;
  if (Error error = optimize(*code, *machine))
    return error;
  if (Error error = checkInterrupt())
    return error;
  if (!program.target.host)
    return emit(*code, *machine);

  Expected<Machine> quick =
      createMachine(triple, program.target, LLVMCodeGenLevelNone);
  if (!quick)
    return quick.takeError();
  std::unique_ptr<llvm::MemoryBuffer> loops, calls;
  if (Error error = emit(*takeLoops(*code), *machine).moveInto(loops))
    return error;
  if (Error error = emit(*code, *quick).moveInto(calls))
    return error;
  llvm::NewArchiveMember members[] = {{{loops->getBuffer(), "loops.o"}},
                                      {{calls->getBuffer(), "calls.o"}}};
  return llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                    llvm::object::Archive::K_GNU,
                                    /*Deterministic=*/true, /*Thin=*/false);
}

Expected<std::unique_ptr<llvm::MemoryBuffer>>
mlir::qfuse::emitObject(const Program &program) {
  std::unique_ptr<llvm::MemoryBuffer> object;
  if (Error error = withMemoryFor(Work::EmitCode, program.module, [&] {
        return generate(program).moveInto(object);
      }))
    return error;
  return object;
}
