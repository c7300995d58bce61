//===- Ops.td - Every qops op ------------------------------*- tablegen -*-===//

#ifndef QOPS_DIALECT_IR_OPS_TD
#define QOPS_DIALECT_IR_OPS_TD

include "qops/Dialect/IR/QuantizeOps.td"
include "qops/Dialect/IR/WeightedOps.td"
include "qops/Dialect/IR/ElementwiseOps.td"
include "qops/Dialect/IR/PoolOps.td"
include "qops/Dialect/IR/ShapeOps.td"
include "qops/Dialect/IR/EmbeddingOps.td"
include "qops/Dialect/IR/AttentionOps.td"
include "qops/Dialect/IR/CheckOps.td"
include "qops/Dialect/IR/CacheOps.td"

#endif // QOPS_DIALECT_IR_OPS_TD
