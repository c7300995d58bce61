//===- BlockStages.cpp - Blocked products, on any back end ----------------===//

#include "BlockStages.h"

#include "BlockWords.h"
#include "LoopInvariants.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Numerics/HalfFloats.h"

using namespace mlir;
using namespace mlir::qops;

using qkernel::BlockContractOp;

/// Files often hold `f16` scales as `f32`, which is a tenth more to read.
static void narrowScales(BlockContractOp op) {
  TensorBuilder b(op.getLoc(), op);
  auto type = cast<ShapedType>(op.getScales().getType());
  std::optional<ConstantData> data = ConstantData::of(op.getScales());
  if (!data || !type.getElementType().isF32())
    return;
  std::vector<uint16_t> halves;
  for (float scale : data->getElements<float>()) {
    std::optional<uint16_t> half = numerics::kF16.encodeExactly(scale);
    if (!half)
      return;
    halves.push_back(*half);
  }
  op.getScalesMutable().set(b.constantTensor(type.getShape(), b.getF16Type(),
                                             asBytes(halves), "scales"));
}

LogicalResult qops::selectBlockSchedules(Operation *root, StringRef target,
                                         BlockKernelsLookup lookup) {
  WalkResult walk = root->walk([&](BlockContractOp op) -> WalkResult {
    if (qkernel::BlockwiseAttr schedule = op.getScheduleAttr()) {
      if (schedule.getTarget() == target)
        return WalkResult::advance();
      return op.emitOpError() << "has a schedule for " << schedule.getTarget()
                              << ", but is being compiled for " << target;
    }
    op.setScheduleAttr(lookup(target, op)->select(op));
    narrowScales(op);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

namespace {
/// The kernels that a product's schedule names, and what they need.
struct Scheduled {
  static FailureOr<Scheduled> of(BlockContractOp op, BlockKernelsLookup lookup);

  std::unique_ptr<BlockKernels> kernels;
  qkernel::LayoutAttr layout;
};
} // namespace

FailureOr<Scheduled> Scheduled::of(BlockContractOp op,
                                   BlockKernelsLookup lookup) {
  if (!op.getSchedule())
    return op.emitOpError("must have a schedule before this pass");
  std::unique_ptr<BlockKernels> kernels =
      lookup(op.getScheduleAttr().getTarget(), op);
  if (!kernels)
    return failure();
  FailureOr<BlockForm> form = kernels->getForm(op);
  if (failed(form))
    return failure();
  auto layout =
      qkernel::LayoutAttr::get(op.getContext(), qkernel::LayoutKind::Words,
                               {form->columns, form->depth});
  if (op.getLayout() && op.getLayoutAttr() != layout)
    return op.emitOpError()
           << "has weights in the layout " << op.getLayoutAttr()
           << ", but its schedule needs " << layout;
  return Scheduled{std::move(kernels), layout};
}

/// `factor` times the sum of each block of `codes`.
static Value sumBlocks(TensorBuilder &b, Value codes, int64_t blocks,
                       int64_t block, int64_t factor) {
  Sizes sizes = {b.size(codes, 0), b.index(blocks)};
  Value sums = b.reduce(b.each(b.split(codes, 1, sizes[1], b.index(block))),
                        b.each(b.fill(sizes, b.i32(0))), [&](ValueRange v) {
                          return b.add(v[1], b.convert(v[0], b.getI32Type()));
                        });
  return b.map(sizes, b.getI32Type(), b.each(sums),
               [&](ValueRange v) { return b.mul(v[0], factor); });
}

/// The offsets of the integer input of `op`, and its codes as the kernel reads
/// them. Both are computed right after the codes, so that products can share
/// them.
static std::pair<Value, Value> packInput(qkernel::BlockContractOp op,
                                         int64_t factor) {
  Value codes = op.getInput();
  TensorBuilder b(op.getLoc(), op);
  b.setInsertionPointAfterValue(codes);
  Value offsets = sumBlocks(b, codes, op.getBlocks(), op.getBlock(), factor);
  if (getWordOrder(op).depth < 4)
    codes =
        b.map(b.sizes(codes), b.getI16Type(), b.each(codes),
              [&](ValueRange v) { return b.convert(v[0], b.getI16Type()); });
  return {offsets, codes};
}

LogicalResult qops::packBlockOperands(Operation *root,
                                      BlockKernelsLookup lookup,
                                      ReplacedWeights &replaced) {
  auto replacePart = [&](OpOperand &operand, Value part) {
    Value original = operand.get();
    operand.set(part);
    replaced.erase(original);
  };
  // Queries, keys and values are products of one input.
  DenseMap<std::tuple<Value, int64_t, int64_t, int64_t>,
           std::pair<Value, Value>>
      inputs;
  WalkResult walk = root->walk([&](BlockContractOp op) -> WalkResult {
    FailureOr<Scheduled> scheduled = Scheduled::of(op, lookup);
    if (failed(scheduled) || op.getLayout())
      return LogicalResult(scheduled);
    if (op.getOutput())
      return op.emitOpError("must be packed before it is bufferized");
    TensorBuilder b(op.getLoc(), op);
    op.setLayoutAttr(scheduled->layout);
    if (!op.hasFloatInput()) {
      int64_t factor = op.getZeroPoints() ? -1 : -getMiddleCode(op);
      auto &[offsets, codes] = inputs[{op.getInput(), op.getBlock(), factor,
                                       getWordOrder(op).depth}];
      if (!offsets)
        std::tie(offsets, codes) = packInput(op, factor);
      op.getOffsetsMutable().assign(offsets);
      op.getInputMutable().assign(codes);
    }
    int64_t width = scheduled->layout.getSizes()[0];
    replacePart(op.getWeightsMutable(),
                packWords(b, op, width, getWordOrder(op)));
    replacePart(op.getScalesMutable(), packColumns(b, op.getScales(), width));
    for (OpOperand &zeroPoints : op.getZeroPointsMutable())
      replacePart(zeroPoints, packColumns(b, zeroPoints.get(), width));
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  root->walk([](BlockContractOp op) { hoistInvariantOperands(op); });
  return success();
}

LogicalResult qops::emitBlockKernels(Operation *root,
                                     BlockKernelsLookup lookup) {
  WalkResult walk = root->walk([&](BlockContractOp op) -> WalkResult {
    if (!op.getLayout() || !op.getOutput())
      return op.emitOpError("must be packed and bufferized before this pass");
    FailureOr<Scheduled> scheduled = Scheduled::of(op, lookup);
    if (failed(scheduled))
      return failure();
    TensorBuilder b(op.getLoc(), op);
    scheduled->kernels->emit(b, op);
    op.erase();
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}
