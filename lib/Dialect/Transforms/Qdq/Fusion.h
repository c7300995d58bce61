//===- Fusion.h - Float ops between dequantize and quantize -----*- C++ -*-===//
//
// Ops are visited in order, and each takes one step:
//
//   select(dequantize q)          =>  dequantize(select q)
//   op(dequantize a, dequantize b) => op(a, b) -> f32
//   relu(op -> f32)               =>  op -> f32, with an activation
//   add(op -> f32, vector)        =>  op -> f32, with a bias
//   quantize(op -> f32)           =>  op -> quantized
//   quantize(dequantize q)        =>  requantize q
//   quantize(move(dequantize q))  =>  move q
//
// So a dequantize may be shared, and an op that nothing quantizes keeps `f32`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_QDQ_FUSION_H
#define QOPS_LIB_DIALECT_TRANSFORMS_QDQ_FUSION_H

#include "Dialect/Transforms/PassReport.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// Takes the step for `op`, if there is one. This may erase `op` and its
/// producers, but nothing that comes later.
void fuseWithProducers(Operation *op, PassReport &report);

/// The step for a quantize. Unless it `roundsBias`, a float bias stays float,
/// which is closer to the float op.
void fuseQuantize(QuantizeOp op, PassReport &report, bool roundsBias = true);

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_QDQ_FUSION_H
