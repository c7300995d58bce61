//===- RoundTrips.h - Upstream ops before a quantize ------------*- C++ -*-===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ROUNDTRIPS_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ROUNDTRIPS_H

#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// Replaces `op` if its input is a dequantized tensor, perhaps clamped and then
/// multiplied, and each of the 256 codes comes back as itself or clamped. Says
/// whether it did. No bit changes.
bool removeRoundTrip(QuantizeOp op);

/// Takes a clamp off the input of `op`, if saturating does the same. No bit
/// changes.
void dropImpliedClamp(QuantizeOp op);

/// TOSA has no division, so a quantize there has scale 1, after a
/// multiplication. Where an integer op could take the quantize over, returns
/// one that has the multiplier in its scale. Otherwise returns `op`.
QuantizeOp absorbMultiplier(QuantizeOp op);

/// Replaces a quantize of a `tensor.concat` by our concat of quantizes, and
/// returns those; or nothing. No bit changes.
SmallVector<QuantizeOp> quantizeBeforeConcat(QuantizeOp op);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_ROUNDTRIPS_H
