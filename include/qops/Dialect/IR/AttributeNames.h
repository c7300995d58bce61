//===- AttributeNames.h - What a user can say of a function -----*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_ATTRIBUTENAMES_H
#define QOPS_DIALECT_IR_ATTRIBUTENAMES_H

#include "llvm/ADT/StringRef.h"

namespace mlir::qops {

/// The unit attribute of an argument that is the same on many calls.
constexpr llvm::StringLiteral kConstantAttrName = "qops.constant";

/// The unit attribute of an argument that is appended to in place.
constexpr llvm::StringLiteral kCacheAttrName = "qops.cache";

/// On an argument or a result: the name by which callers know it.
constexpr llvm::StringLiteral kNameAttrName = "qops.name";

/// On a function: the schedule of all its contractions, or a list with one for
/// each. A schedule is `name` or `name/task size`; an empty name is left to us.
constexpr llvm::StringLiteral kCpuScheduleAttrName = "qops.cpu_schedule";

/// On a function: the name of the schedule that its GEMMs are to take on a GPU.
constexpr llvm::StringLiteral kGpuScheduleAttrName = "qops.schedule";

/// On an op that is to stay float: a unit, or the names that excluded it.
constexpr llvm::StringLiteral kKeepFloatAttrName = "qops.keep_float";

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_ATTRIBUTENAMES_H
