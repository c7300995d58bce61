//===- qops-plugin.cpp - qops as a plugin of mlir-opt ---------------------===//
//
//   mlir-opt --load-dialect-plugin=libQopsPlugin.so --pass-pipeline=...
//
//===----------------------------------------------------------------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "qops/Compiler/Registration.h"

#include <mutex>

using namespace mlir;

/// Either flag brings the passes, and people give both.
static void registerPassesOnce() {
  static std::once_flag registered;
  std::call_once(registered, qops::registerPasses);
}

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "qops", QOPS_VERSION,
          [](DialectRegistry *registry) {
            qops::registerDialects(*registry);
            registerPassesOnce();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "qops", QOPS_VERSION, registerPassesOnce};
}
