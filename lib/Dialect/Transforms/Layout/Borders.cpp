//===- Borders.cpp - Slices and pads, which work in any layout ------------===//

#include "Borders.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

static bool isPlainImage(Type type) {
  auto tensor = cast<RankedTensorType>(type);
  return tensor.getRank() == 4 && !tensor.getEncoding() &&
         (isConvertible(tensor) || tensor.getElementType().isInteger(8)) &&
         !getQuantizedAxis(tensor);
}

bool qops::isSliceOrPad(Operation *op) {
  auto pad = dyn_cast_if_present<tensor::PadOp>(op);
  return (isa_and_present<tensor::ExtractSliceOp>(op) ||
          (pad && pad.getConstantPaddingValue())) &&
         isPlainImage(op->getOperand(0).getType()) &&
         isPlainImage(op->getResult(0).getType());
}

/// Assigns the dynamic `amounts`, in their new order, to `operands`. Returns
/// the static ones.
static SmallVector<int64_t> reorder(ArrayRef<OpFoldResult> amounts,
                                    MutableOperandRange operands,
                                    LayoutChange change) {
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  SmallVector<Value> values;
  SmallVector<int64_t> numbers;
  for (int64_t dim : llvm::seq(to.getRank()))
    dispatchIndexOpFoldResult(amounts[*to.translate(dim, from)], values,
                              numbers);
  operands.assign(values);
  return numbers;
}

void qops::reorderBorders(Operation *op, LayoutChange change) {
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    pad.setStaticLow(
        reorder(pad.getMixedLowPad(), pad.getLowMutable(), change));
    pad.setStaticHigh(
        reorder(pad.getMixedHighPad(), pad.getHighMutable(), change));
    return;
  }
  auto slice = cast<tensor::ExtractSliceOp>(op);
  slice.setStaticOffsets(
      reorder(slice.getMixedOffsets(), slice.getOffsetsMutable(), change));
  slice.setStaticSizes(
      reorder(slice.getMixedSizes(), slice.getSizesMutable(), change));
  slice.setStaticStrides(
      reorder(slice.getMixedStrides(), slice.getStridesMutable(), change));
}
