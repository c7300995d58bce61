//===- Traits.h - Properties that ops declare -------------------*- C++ -*-===//

#ifndef QOPS_DIALECT_IR_TRAITS_H
#define QOPS_DIALECT_IR_TRAITS_H

#include "mlir/IR/OpDefinition.h"

namespace mlir::qops {

LogicalResult verifyAttributeNames(Operation *op);

namespace detail {
LogicalResult verifyBroadcastShape(Operation *op);
} // namespace detail

/// Refuses an attribute that is neither the op's own nor some dialect's, since
/// a misspelt one would leave its default in force.
template <typename Op>
struct KnownAttributes : OpTrait::TraitBase<Op, KnownAttributes> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyAttributeNames(op);
  }
};

/// Each result element depends only on the data operands' elements at its
/// position, so the op works in any layout. The result's shape is the NumPy
/// broadcast of theirs, which this verifies.
template <typename Op>
struct BroadcastingElementwise
    : OpTrait::TraitBase<Op, BroadcastingElementwise> {
  /// This hook runs after the op's verifier, which finding the data operands
  /// relies on.
  static LogicalResult verifyRegionTrait(Operation *op) {
    return detail::verifyBroadcastShape(op);
  }
};

/// Where all data operands are real zero, so is the result. The channels that
/// pad an `nchw4` image must stay zero, so an op without this trait moves to
/// `nchw4` only if its channels fill whole blocks.
template <typename Op>
struct PreservesZero : OpTrait::TraitBase<Op, PreservesZero> {};

/// The op changes only how its operand's values are stored, up to rounding and
/// saturation.
template <typename Op>
struct QuantizationCast : OpTrait::TraitBase<Op, QuantizationCast> {};

/// The first operand is an embedding table, which is quantized row-wise at
/// compile time, and not calibrated as an activation is.
template <typename Op>
struct TableLookup : OpTrait::TraitBase<Op, TableLookup> {};

} // namespace mlir::qops

#endif // QOPS_DIALECT_IR_TRAITS_H
