//===- qops-lsp-server.cpp - mlir-lsp-server with the qops dialect --------===//
//
// ## `qops-lsp-server`
//
// This is `mlir-lsp-server` with the qops dialect. Give an editor its path for
// errors, hovers and completion. In VS Code the setting is `mlir.server_path`.
//
//===----------------------------------------------------------------------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "qops/Compiler/Registration.h"

extern "C" int qopsLspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::qops::registerDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
