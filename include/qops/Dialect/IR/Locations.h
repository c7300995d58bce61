//===- Locations.h - Locations in messages ----------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_LOCATIONS_H
#define QOPS_DIALECT_IR_LOCATIONS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

namespace mlir::qops {

/// What a message about `location` starts with, as far as it is known:
/// "model.mlir:4:8: ", or "conv1: " for a named layer.
inline std::string getLocationPrefix(Location location) {
  std::string prefix;
  llvm::raw_string_ostream os(prefix);
  if (auto file = location->findInstanceOf<FileLineColLoc>()) {
    os << file.getFilename().getValue();
    // Line 0 stands for the whole file.
    if (file.getLine() != 0)
      os << ':' << file.getLine() << ':' << file.getColumn();
    os << ": ";
  }
  if (auto name = location->findInstanceOf<NameLoc>())
    os << name.getName().getValue() << ": ";
  return prefix;
}

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_LOCATIONS_H
