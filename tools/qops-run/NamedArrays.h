//===- NamedArrays.h - --input and --output by name -------------*- C++ -*-===//
//
// A value `NAME=TEXT` goes to the array of that name, and the other values fill
// the remaining places in order.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_TOOLS_QOPS_RUN_NAMEDARRAYS_H
#define QOPS_TOOLS_QOPS_RUN_NAMEDARRAYS_H

#include "qops/Compiler/Signature.h"

namespace mlir::qops {

/// The values of `--input` in the order of the inputs, without their names.
llvm::Expected<std::vector<std::string>>
orderInputs(ArrayRef<std::string> values, const Signature &signature);

/// The same for `--output`. If any has a name, those left out are dropped.
llvm::Expected<std::vector<std::string>>
orderOutputs(ArrayRef<std::string> values, const Signature &signature);

} // namespace mlir::qops

#endif // QOPS_TOOLS_QOPS_RUN_NAMEDARRAYS_H
