//===- ConvertLayout.cpp - Move every conv and pool to one layout ---------===//
//
//   %y = conv2d %x, %w          %0 = convert_layout %x from nchw to nhwc
//   %z = relu %y          =>    %1 = conv2d %0, %rearranged layout = nhwc
//                               %2 = relu %1
//                               %z = convert_layout %2 from nhwc to nchw
//
// Assignment.h decides which ops move. Each is followed by a conversion back to
// the old layout. Users that also move bypass it, and it is erased if no other
// user is left. The channels that NCHW4 adds hold real zero throughout, so they
// change no sum and no chosen parameter.
//
//===----------------------------------------------------------------------===//

#include "Assignment.h"
#include "Borders.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Elementwise.h"
#include "Rearrange.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "qops/Dialect/IR/NarrowFloats.h"
#include "qops/Dialect/Transforms/Passes.h"

namespace mlir::qops {
#define GEN_PASS_DEF_CONVERTLAYOUTPASS
#include "qops/Dialect/Transforms/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Where to convert `value` for `user`: hoisted out of the loops in which it is
/// invariant. A conversion that checks run-time parameters is not hoisted,
/// since it could fail although the loop never runs.
static Operation *getConversionPoint(Value value, Operation *user) {
  if (hasRunTimeParams(value.getType()))
    return user;
  while (auto loop = dyn_cast<LoopLikeOpInterface>(user->getParentOp())) {
    if (!loop.isDefinedOutsideOfLoop(value))
      break;
    user = loop;
  }
  return user;
}

namespace {
class Mover {
public:
  explicit Mover(Layout target) : target(target) {}

  /// Moves `op` out of `layout`. Its producers have been moved already.
  void move(Operation *op, Layout layout) {
    LayoutChange change = {layout, target};
    int64_t channels = getResultChannels(op, layout);
    op = generalizeElementwise(op);
    SmallVector<OpOperand *> operands = getImageOperands(op, layout);
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      reindexElementwise(generic, change);
    if (isSliceOrPad(op))
      reorderBorders(op, change);
    for (OpOperand *operand : operands)
      replace(*operand, getImage(operand->get(), op, layout));
    if (auto conv = dyn_cast<ConvOpInterface>(op))
      convertFilter(conv);
    updateAttributes(op, change);
    if (hasImageResult(op))
      convertResult(op->getResult(0), change, channels);
  }

  /// Erases the conversions, and the constants, that nothing uses any more.
  void eraseLeftovers() { eraseWithDeadProducers(leftovers); }

private:
  /// The channels of the result, where its type or the op's input shows them.
  static int64_t getResultChannels(Operation *op, Layout layout) {
    if (auto conv = dyn_cast<ConvOpInterface>(op))
      return conv.getFilterShape().getOutputChannels();
    Value image = isa<WindowOpInterface>(op) || !hasImageResult(op)
                      ? op->getOperand(0)
                      : op->getResult(0);
    return ImageAxes::of(layout).getChannels(
        cast<ShapedType>(image.getType()).getShape());
  }

  void replace(OpOperand &operand, Value value) {
    leftovers.push_back(operand.get().getDefiningOp());
    operand.set(value);
  }

  Value getImage(Value value, Operation *user, Layout layout) {
    if (Value moved = movedResults.lookup({value, layout}))
      return moved;
    Operation *point = getConversionPoint(value, user);
    Value &converted = images[{value, layout, point->getBlock()}];
    if (converted)
      return converted;
    ImplicitLocOpBuilder b(user->getLoc(), point);
    RankedTensorType type = getBroadcastImageType(value.getType(), layout);
    if (type != value.getType())
      value = reshape(b, value, type);
    converted = rearrangeImage(b, value, {layout, target});
    leftovers.push_back(value.getDefiningOp());
    return converted;
  }

  void convertFilter(ConvOpInterface op) {
    FilterShape from = op.getFilterShape();
    FilterShape to = getConvertedFilter(from, target);
    Operation *point = getConversionPoint(op.getWeights(), op);
    Value &weights = filters[{op.getWeights(), op.getLayout(), from.groups,
                              point->getBlock()}];
    ImplicitLocOpBuilder b(op.getLoc(), point);
    if (!weights)
      weights = rearrangeFilter(b, op.getWeights(), from, to);
    replace(op.getDataOperands().back(), weights);
    b.setInsertionPoint(op);
    if (Value bias = op.getBias()) {
      leftovers.push_back(bias.getDefiningOp());
      op.setBias(rearrangeBias(b, bias, from, to));
    }
    op.setGroups(to.groups);
  }

  static void updateAttributes(Operation *op, LayoutChange change) {
    if (auto window = dyn_cast<WindowOpInterface>(op))
      window.setLayout(change.to);
    auto alongAxis = dyn_cast<AxisOpInterface>(op);
    if (std::optional<int64_t> axis =
            alongAxis ? alongAxis.getNamedAxis() : std::nullopt) {
      ImageAxes from = ImageAxes::of(change.from),
                to = ImageAxes::of(change.to);
      alongAxis.setNamedAxis(from.translate(*axis, to).value_or(to.channel));
    }
  }

  void convertResult(Value result, LayoutChange change, int64_t channels) {
    auto type = cast<RankedTensorType>(result.getType());
    RankedTensorType movedType = change.apply(type);
    ImplicitLocOpBuilder b(result.getLoc(), result.getContext());
    b.setInsertionPointAfterValue(result);
    IntegerAttr keptChannels;
    if (ImageAxes::of(target).isBlocked() &&
        type.isDynamicDim(ImageAxes::of(change.from).channel))
      keptChannels = b.getI64IntegerAttr(channels);
    result.setType(movedType);
    auto back = ConvertLayoutOp::create(b, type, result, target, change.from,
                                        keptChannels);
    result.replaceAllUsesExcept(back, back);
    movedResults[{back, change.from}] = result;
    leftovers.push_back(back);

    for (Operation *user : llvm::to_vector(back->getUsers()))
      if (std::optional<int64_t> dim = getMeasuredDim(user, change)) {
        user->setOperand(0, result);
        replace(user->getOpOperand(1), arith::ConstantIndexOp::create(b, *dim));
      }

    // Cancel a user that converts to the target again. The canonicalizer
    // cannot, since it does not know that the padding channels are already
    // zero.
    for (Operation *user : llvm::to_vector(back->getUsers()))
      if (auto again = dyn_cast<ConvertLayoutOp>(user);
          again && again.getFrom() == change.from && again.getTo() == target &&
          again.getType() == movedType && !mayDropChannelsUnseen(again)) {
        again.replaceAllUsesWith(result);
        leftovers.push_back(again);
      }
  }

  Layout target;
  /// For each conversion back, the result that it converts.
  DenseMap<std::pair<Value, Layout>, Value> movedResults;
  /// What has been converted, for later users in the same block.
  DenseMap<std::tuple<Value, Layout, Block *>, Value> images;
  DenseMap<std::tuple<Value, Layout, int64_t, Block *>, Value> filters;
  SmallVector<Operation *> leftovers;
};

struct ConvertLayoutPass final
    : qops::impl::ConvertLayoutPassBase<ConvertLayoutPass> {
  using Base::Base;

  void runOnOperation() override {
    widenFloats(getOperation());
    PassReport report(*this, remarks);
    // The conversions that a round makes, such as those of weights, can be
    // worth moving in turn. Each round saves bytes, so few are needed.
    constexpr int kMaxRounds = 4;
    for (int round = 0; round < kMaxRounds && moveOps(report); ++round)
      report.stopRemarking();
  }

  /// Returns whether any op moved.
  bool moveOps(PassReport &report) {
    DenseMap<Operation *, Layout> moving =
        assignLayouts(getOperation(), to, report);
    Mover mover(to);
    for (Operation *op : getOpsInOrder(getOperation()))
      if (auto found = moving.find(op); found != moving.end()) {
        report.count(isa<WindowOpInterface>(op) ? "convs and pools moved"
                                                : "other ops moved");
        mover.move(op, found->second);
      }
    mover.eraseLeftovers();
    simplifyConversions(getOperation(), report);
    return !moving.empty();
  }
};
} // namespace
