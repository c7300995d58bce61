//===- qops-opt.cpp - mlir-opt with the qops dialect and passes -----------===//

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "qops/Compiler/Registration.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::qops::registerDialects(registry);
  mlir::qops::registerPasses();
  // Tests mix our passes with upstream ones, as they would in mlir-opt.
  mlir::registerAllPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "qops optimizer driver\n", registry));
}
