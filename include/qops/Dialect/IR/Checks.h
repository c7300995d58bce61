//===- Checks.h - Run-time checks, and their messages -----------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_CHECKS_H
#define QOPS_DIALECT_IR_CHECKS_H

#include "mlir/IR/Builders.h"

namespace mlir::qops {

/// The message of a check, with a `?` wherever a run-time value is to go.
struct CheckMessage {
  /// Reads the syntax of `qops.assert`, and writes constants out. None if a
  /// brace stands for no value.
  static std::optional<CheckMessage> parse(StringRef format, ValueRange values);

  /// `text` as a format that shows it as it is.
  static std::string escape(StringRef text);

  /// The text, with `getBits` of each value in its place.
  std::string format(function_ref<uint64_t(Value)> getBits) const;

  /// The `layout` of Runtime/CheckValues.h.
  uint64_t getLayout() const;

  std::string text;
  /// Each value, and the position of its `?` in the text.
  SmallVector<Value> values;
  SmallVector<size_t> positions;
};

/// Whether `op` is a `cf.assert` or a `qops.assert`. The first operand of
/// either is its condition.
bool isCheck(Operation *op);

CheckMessage getCheckMessage(Operation *check);

/// The fields of a `QopsCheckValues` for `message`, as `i64`s.
SmallVector<Value> emitCheckValues(ImplicitLocOpBuilder &b,
                                   const CheckMessage &message);

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_CHECKS_H
