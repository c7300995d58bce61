//===- Types.cpp - Types and enumerations ---------------------------------===//

#include "qops/Dialect/IR/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::qops;

#include "qops/Dialect/IR/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "qops/Dialect/IR/Types.cpp.inc"

void QopsDialect::registerTypes() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "qops/Dialect/IR/Types.cpp.inc"
      >();
}

LogicalResult DynamicType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  Storage, std::optional<int64_t> axis) {
  if (axis && *axis < 0)
    return emitError() << "axis is " << *axis << ", expected at least 0";
  return success();
}

LogicalResult RowwiseType::verify(function_ref<InFlightDiagnostic()> emitError,
                                  unsigned bits, RowFormat format) {
  if (format == RowFormat::Separate && bits != 8)
    return emitError() << "a separate row has " << bits
                       << "-bit codes, expected 8";
  if (bits != 8 && bits != 4 && bits != 2)
    return emitError() << "a fused row has " << bits
                       << "-bit codes, expected 8, 4 or 2";
  return success();
}
