//===- AttentionOps.cpp - Attention, and rotary embedding -----------------===//

#include "qops/Dialect/IR/Attention.h"
#include "qops/Dialect/IR/Ops.h"

using namespace mlir;
using namespace mlir::qops;

LogicalResult AttentionOp::verify() {
  if (failed(verifyHeadAxes(*this, getHeadAxes())))
    return failure();
  return Attention::of(*this, getResult()).verify(*this);
}

LogicalResult RotaryOp::verify() {
  Heads input{getInput(), static_cast<int64_t>(getHeadAxis())};
  return verifyRotary(*this, input, getCos(), getSin(), getPositions());
}
