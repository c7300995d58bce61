//===- ContractionsToLinalg.cpp - qkernel.contract to linalg --------------===//

#include "ContractionsToLinalg.h"

#include "Codegen/PassDialects.h"
#include "Epilogue.h"

namespace mlir::qops {
#define GEN_PASS_DEF_CONTRACTIONSTOLINALGPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The number that the stored `element` of `factor` stands for.
static Value decodeElement(ScalarBuilder &b, const Factor &factor,
                           Value element, Value zeroPoint) {
  Value number =
      b.convert(element, factor.format.getSumType(), factor.isSigned());
  return factor.zeroPoint.value ? b.sub(number, zeroPoint) : number;
}

void qops::convertToLinalg(qkernel::ContractOp op) {
  Contraction c(op);
  TensorBuilder b(op.getLoc(), op);
  Sizes sizes = c.getSizes(b);
  ArrayRef<Value> resultSizes = ArrayRef(sizes).take_front(c.columnDim + 1);
  Indices loops = b.loops(static_cast<int64_t>(sizes.size()));

  Value initial = c.initial.value;
  if (!llvm::equal(c.initial.indices,
                   ArrayRef(loops).take_front(resultSizes.size())))
    initial = b.map(resultSizes, c.input.format.getSumType(), c.initial,
                    [](ValueRange v) { return v[0]; });
  auto orZero = [&](const Access &zeroPoint) {
    return zeroPoint.value ? zeroPoint : Access{b.i32(0), {}};
  };
  SmallVector<Access> inputs = {c.input.data, orZero(c.input.zeroPoint),
                                c.weights.data, orZero(c.weights.zeroPoint)};
  // linalg infers a loop's size from an operand dimension that is indexed by
  // that loop alone.
  for (unsigned dim : c.getReductionDims())
    if (llvm::none_of(inputs, [&](const Access &access) {
          return llvm::is_contained(access.indices, loops[dim]);
        }))
      inputs.push_back({b.empty(sizes[dim], b.getI8Type()), {loops[dim]}});
  Value sums = b.reduce(inputs, b.each(initial), [&](ValueRange v) {
    Value x = decodeElement(b, c.input, v[0], v[1]);
    Value w = decodeElement(b, c.weights, v[2], v[3]);
    return c.isFloat() ? math::FmaOp::create(b, x, w, v.back())
                       : b.add(v.back(), b.mul(x, w));
  });
  Value result = emitEpilogueAsLinalg(b, c.epilogue, sums, resultSizes);
  op.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(op.getType(), result));
  op.erase();
}

namespace {
struct ContractionsToLinalgPass
    : qops::impl::ContractionsToLinalgPassBase<ContractionsToLinalgPass> {
  void runOnOperation() override { getOperation()->walk(convertToLinalg); }
};
} // namespace
