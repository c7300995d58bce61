//===- Halves.cpp - Floats that fit 16 bits -------------------------------===//

#include "Halves.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;

bool qops::holdsOnlyHalves(Value tensor, Type half) {
  if (std::optional<ConstantData> data = ConstantData::of(tensor)) {
    const auto &format = half.isF16() ? numerics::kF16 : numerics::kBF16;
    return llvm::all_of(data->getElements<float>(), [&](float x) {
      return !std::isfinite(x) || format.encodeExactly(x);
    });
  }
  auto producer = tensor.getDefiningOp<linalg::GenericOp>();
  if (!producer || producer.getNumReductionLoops() > 0)
    return false;
  Value yielded = producer.getBody()->getTerminator()->getOperand(
      cast<OpResult>(tensor).getResultNumber());
  auto widened = yielded.getDefiningOp<arith::ExtFOp>();
  return widened && widened.getIn().getType() == half;
}
