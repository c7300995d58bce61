//===- BlockOps.cpp - What makes a blocked product well formed ------------===//

#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qkernel;

/// Checks the type of `part`, unless that is null.
static LogicalResult verifyPart(BlockContractOp op, StringRef name, Value part,
                                ArrayRef<int64_t> shape, Type element) {
  if (!part)
    return success();
  Type expected = op.getOutput() ? Type(MemRefType::get(shape, element))
                                 : RankedTensorType::get(shape, element);
  auto type = cast<ShapedType>(part.getType());
  // Which operands show the number of rows is up to canonicalization.
  if (type.getRank() == 2 && !shape.empty() &&
      (part == op.getInput() || part == op.getInputScales() ||
       part == op.getOffsets()) &&
      (type.isDynamicDim(0) || ShapedType::isDynamic(shape[0])))
    type = type.clone({shape[0], type.getDimSize(1)});
  if (type == expected)
    return success();
  return op.emitOpError() << "has " << name << " of type " << part.getType()
                          << ", expected " << expected;
}

/// Checks the weights, with their scales and zero points, and `initial`.
static LogicalResult verifyColumnParts(BlockContractOp op) {
  Builder b(op);
  int64_t columns = op.getColumns(), blocks = op.getBlocks();
  int64_t bytes = static_cast<int64_t>(op.getBlock()) * op.getBits() / 8;
  SmallVector<int64_t> codes = {columns, blocks * bytes},
                       parameters = {columns, blocks};
  Type storage = b.getI8Type();
  if (LayoutAttr layout = op.getLayoutAttr()) {
    ArrayRef<int64_t> sizes = layout.getSizes();
    if (layout.getKind() != LayoutKind::Words || sizes.size() != 2 ||
        sizes[0] < 1 || !llvm::is_contained({1, 2, 4}, sizes[1]))
      return op.emitOpError()
             << "has the layout " << layout
             << ", expected <words [columns, depth]> of depth 1, 2 or 4";
    int64_t panels = llvm::divideCeilSigned(columns, sizes[0]);
    codes = {panels, blocks, bytes / 4, sizes[0]};
    parameters = {panels, blocks, sizes[0]};
    storage = b.getI32Type();
  }
  Type scale = getElementTypeOrSelf(op.getScales());
  if (!isa<Float16Type, BFloat16Type>(scale))
    scale = b.getF32Type();
  return success(
      succeeded(verifyPart(op, "scales", op.getScales(), parameters, scale)) &&
      succeeded(verifyPart(op, "weights", op.getWeights(), codes, storage)) &&
      succeeded(verifyPart(op, "zero points", op.getZeroPoints(), parameters,
                           b.getI8Type())) &&
      succeeded(verifyPart(op, "an initial value", op.getInitial(), columns,
                           b.getF32Type())));
}

LogicalResult BlockContractOp::verify() {
  ArrayRef<int64_t> sizes = getParallelSizes();
  if (sizes.size() != 2 || sizes[1] < 1 ||
      (sizes[0] < 0 && ShapedType::isStatic(sizes[0])) ||
      getDynamicParallelSizes().size() != ShapedType::isDynamic(sizes[0]))
    return emitOpError("expected a number of rows, and a static and positive "
                       "number of columns");
  constexpr int64_t kBlockStep = 16, kLargestBlock = 1 << 30;
  auto block = static_cast<int64_t>(getBlock());
  if (block < 1 || block > kLargestBlock || block % kBlockStep != 0)
    return emitOpError() << "has blocks of " << block
                         << ", expected a multiple of " << kBlockStep;
  if (getFormat().isFloat() || !llvm::is_contained({2, 4, 8}, getBits()))
    return emitOpError() << "has weights of " << getFormat().getNumber()
                         << ", expected integers of 2, 4 or 8 bits";
  auto scales = cast<ShapedType>(getScales().getType());
  if (scales.getRank() < 2 || !scales.hasStaticShape() || getBlocks() < 1)
    return emitOpError("expected scales of a static shape, for one block or "
                       "more");
  if (!getOutput() == !getResult())
    return emitOpError("expected either a result or a buffer to write into");
  if (getLayout() && !getSchedule())
    return emitOpError("has a layout but no schedule");
  if (static_cast<bool>(getOffsets()) != (getLayout() && !hasFloatInput()))
    return emitOpError("expected offsets if, and only if, it has a layout and "
                       "an integer input");

  Builder b(getContext());
  Type f32 = b.getF32Type();
  int64_t rows = sizes[0], blocks = getBlocks();
  if (failed(verifyColumnParts(*this)))
    return failure();
  bool isWidened = getLayout() && getLayoutAttr().getSizes()[1] < 4;
  return success(
      succeeded(verifyPart(
          *this, "an input", getInput(), {rows, blocks * block},
          hasFloatInput() ? f32 : b.getIntegerType(isWidened ? 16 : 8))) &&
      succeeded(verifyPart(*this, "input scales", getInputScales(),
                           {rows, blocks}, f32)) &&
      succeeded(verifyPart(*this, "offsets", getOffsets(), {rows, blocks},
                           b.getI32Type())) &&
      succeeded(verifyPart(*this, "a result",
                           getOutput() ? Value(getOutput()) : getResult(),
                           sizes, f32)));
}
