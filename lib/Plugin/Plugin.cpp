//===- Plugin.cpp - qfuse as a plugin of the stock mlir-opt ---------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "qfuse/InitAll.h"

#include <mutex>

/// The library may be named as both kinds of plugin, and a pipeline may be
/// registered only once.
static void registerPasses() {
  static std::once_flag once;
  std::call_once(once, mlir::qfuse::registerAllPasses);
}

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QFuse", QFUSE_VERSION,
          [](mlir::DialectRegistry *registry) {
            mlir::qfuse::registerAllDialects(*registry);
            registerPasses();
          }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QFuse", QFUSE_VERSION, registerPasses};
}
