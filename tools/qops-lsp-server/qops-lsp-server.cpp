//===- qops-lsp-server.cpp - mlir-lsp-server with the qops dialect --------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "qops/Compiler/Registration.h"

extern "C" int qopsLspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::qops::registerDialects(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
