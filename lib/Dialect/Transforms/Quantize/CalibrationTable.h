//===- CalibrationTable.h - The ranges of named tensors ---------*- C++ -*-===//
//
//   {"version": 1, "method": "minmax", "ranges": {"conv1": [0.0, 6.25]}}
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_CALIBRATIONTABLE_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_CALIBRATIONTABLE_H

#include "qops/Numerics/Affine.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace mlir::qops {

using CalibrationTable = llvm::StringMap<numerics::RealRange>;

/// An error starts with the path.
llvm::Expected<CalibrationTable> readCalibrationTable(llvm::StringRef path);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QUANTIZE_CALIBRATIONTABLE_H
