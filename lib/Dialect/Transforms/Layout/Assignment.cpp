//===- Assignment.cpp - Which ops change their layout ---------------------===//

#include "Assignment.h"

#include "Borders.h"
#include "Conversions.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Elementwise.h"
#include "MinCut.h"
#include "Rearrange.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;
using namespace mlir::qops;

/// A tensor, read as an image in some layout.
using Image = std::pair<Value, Layout>;

/// What a `?` counts as when sizes are compared.
constexpr double kTypicalSize = 32;
/// How much cheaper a reshape is than a conversion. It is not quite free: that
/// of a function's result may be a copy.
constexpr double kReshapeDiscount = 16;
/// Keeps sums of costs far from overflow.
constexpr double kLargestCost = 1e12;

static bool worksInAnyLayout(Operation *op) {
  return op &&
         (op->hasTrait<BroadcastingElementwise>() || isa<AxisOpInterface>(op) ||
          isUpstreamElementwise(op) || isSliceOrPad(op));
}

/// The ops that take `value`. A `linalg.generic` stands for those in its body.
static SmallVector<Operation *> getReaders(Value value) {
  return llvm::map_to_vector(value.getUsers(), [](Operation *user) {
    Operation *parent = user->getParentOp();
    return isa<linalg::GenericOp>(parent) ? parent : user;
  });
}

/// Whether converting `image` costs nothing at run time.
static bool isFree(Value image) {
  return isConstantImage(image) || isUniformImage(image);
}

static bool isSingleElement(Value value) {
  ArrayRef<int64_t> shape = cast<ShapedType>(value.getType()).getShape();
  return shape.size() < 4 &&
         llvm::all_of(shape, [](int64_t size) { return size == 1; });
}

SmallVector<OpOperand *> qops::getImageOperands(Operation *op, Layout layout) {
  if (isUpstreamElementwise(op))
    return getElementwiseImages(op, layout);
  // A conv's weights are data too, but are rearranged as a filter.
  if (isa<WindowOpInterface>(op) || isSliceOrPad(op))
    return {&op->getOpOperand(0)};
  SmallVector<OpOperand *> operands;
  for (OpOperand &operand : cast<ComputeOpInterface>(op).getDataOperands())
    if (!isSingleElement(operand.get()))
      operands.push_back(&operand);
  return operands;
}

bool qops::hasImageResult(Operation *op) {
  auto alongAxis = dyn_cast<AxisOpInterface>(op);
  return !alongAxis || !alongAxis.isReduction();
}

RankedTensorType qops::getBroadcastImageType(Type type, Layout layout) {
  auto tensor = cast<RankedTensorType>(type);
  SmallVector<int64_t> shape(ImageAxes::of(layout).getRank() - tensor.getRank(),
                             1);
  llvm::append_range(shape, tensor.getShape());
  return tensor.clone(shape);
}

/// The operands and the result of `op` that are images.
static SmallVector<Value> getImages(Operation *op, Layout layout) {
  SmallVector<Value> images =
      llvm::map_to_vector(getImageOperands(op, layout),
                          [](OpOperand *operand) { return operand->get(); });
  if (hasImageResult(op))
    images.push_back(op->getResult(0));
  return images;
}

/// Whether `op` broadcasts a single element over the image, padding included.
static bool broadcastsSingleElement(Operation *op, Layout layout) {
  auto compute = dyn_cast<ComputeOpInterface>(op);
  return compute &&
         getImageOperands(op, layout).size() < compute.getDataOperands().size();
}

/// Why the channels of an op that works in any layout cannot be split into
/// blocks or joined from them; empty if they can.
static StringRef findBlockingObstacle(Operation *op, LayoutChange change) {
  if (isSliceOrPad(op))
    return "it computes with positions, which blocks would split";
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  SmallVector<int64_t> channels;
  for (Value image : getImages(op, change.from)) {
    ArrayRef<int64_t> shape = cast<ShapedType>(image.getType()).getShape();
    int64_t missing = from.getRank() - static_cast<int64_t>(shape.size());
    if (from.isBlocked() && (missing > 0 || shape.back() != from.block))
      return "it works on something other than whole blocks";
    int64_t size = from.channel < missing ? 1 : shape[from.channel - missing];
    if (ShapedType::isDynamic(size))
      return "its channel count is known only at run time";
    channels.push_back(size * from.block);
  }
  auto isWhole = [&](int64_t count) { return count % to.block == 0; };
  if (hasImageResult(op) && !op->hasTrait<PreservesZero>() &&
      !isWhole(channels.back()))
    return "the channels that pad its last block would not stay zero";
  auto alongAxis = dyn_cast<AxisOpInterface>(op);
  std::optional<int64_t> axis =
      alongAxis ? alongAxis.getNamedAxis() : std::nullopt;
  if (isa<ConcatOp>(op) && axis == from.channel)
    return llvm::all_of(ArrayRef(channels).drop_back(2), isWhole)
               ? ""
               : "padding channels would end up between its inputs";
  if (axis && !from.translate(*axis, to))
    return "its axis would be split into blocks";
  // Padding channels must stay zero, which a broadcast operand is not.
  if (!llvm::all_equal(channels) ||
      (broadcastsSingleElement(op, change.from) && !isWhole(channels.back())))
    return "it broadcasts along the channels";
  return "";
}

/// Why `op` cannot make `change`; empty if it can.
static StringRef findObstacle(Operation *op, LayoutChange change) {
  ImageAxes from = ImageAxes::of(change.from), to = ImageAxes::of(change.to);
  for (Value image : getImages(op, change.from)) {
    auto type = cast<RankedTensorType>(image.getType());
    if (type.getRank() > from.getRank())
      return "it broadcasts the image to a higher rank";
    if (type.getRank() < from.getRank() && !isReshapeTarget(type))
      return "it broadcasts an operand whose shape is not known well enough";
    if (isa<RowwiseType>(type.getElementType()) || isBlocked(type))
      return "its rows have their own parameters";
    std::optional<int64_t> axis = getQuantizedAxis(type);
    if (axis && !from.translate(*axis, to))
      return "it has a scale for each channel, which blocks cannot have";
  }
  if (isUpstreamElementwise(op))
    if (StringRef why = findElementwiseObstacle(op, change); !why.empty())
      return why;
  if (worksInAnyLayout(op))
    return from.isBlocked() || to.isBlocked() ? findBlockingObstacle(op, change)
                                              : "";
  // Padding to whole blocks would hide a wrong number of channels.
  if (to.isBlocked() &&
      cast<ShapedType>(op->getOperand(0).getType()).isDynamicDim(from.channel))
    return "its channel count is known only at run time";
  if (auto conv = dyn_cast<ConvOpInterface>(op);
      conv && getElementTypeOrSelf(conv.getInput()).isF32()) {
    FilterShape filter = conv.getFilterShape();
    if (getConvertedFilter(filter, change.to).groups < filter.groups)
      return "merging its float groups would spread infinities between them";
  }
  return "";
}

static int64_t getConversionCost(Value image, LayoutChange change) {
  if (isFree(image))
    return 0;
  RankedTensorType type = getBroadcastImageType(image.getType(), change.from);
  // `convert_layout` takes neither `i1` nor plain `i8`. Such images lie between
  // upstream ops, which must then move together.
  if (!isConvertible(type))
    return MinCut::kUnbounded;
  std::optional<Quantization> q = Quantization::of(type);
  double cost = q && q->is8Bit() ? 1 : 4;
  for (int64_t size : type.getShape())
    cost *=
        ShapedType::isDynamic(size) ? kTypicalSize : static_cast<double>(size);
  if (!change.isReshape(type))
    cost *= kReshapeDiscount;
  return static_cast<int64_t>(std::min(cost, kLargestCost));
}

namespace {
class Assigner {
public:
  Assigner(Layout target, PassReport &report)
      : target(target), report(report) {}

  DenseMap<Operation *, Layout> assign(Operation *root) {
    root->walk([&](Operation *op) { seed(op); });
    // `images` grows as the ops that could move are found.
    for (size_t next = 0; next < images.size(); ++next)
      spreadFrom(images[next]);
    for (Image image : images)
      addNet(image);

    llvm::BitVector stays = cut.solve();
    DenseMap<Operation *, Layout> moved;
    for (auto [op, candidate] : candidates)
      if (!stays[candidate.node])
        moved[op] = candidate.layout;
    return moved;
  }

private:
  static constexpr unsigned kStays = MinCut::kSource, kMoves = MinCut::kSink;

  struct Candidate {
    Layout layout;
    unsigned node;
  };

  void seed(Operation *op) {
    if (auto window = dyn_cast<WindowOpInterface>(op)) {
      if (window.getLayout() != target)
        consider(op, window.getLayout());
    } else if (std::optional<LayoutChange> change = LayoutChange::of(op);
               change && isa<ConvertLayoutOp>(op)) {
      if (change->from != target)
        images.insert({op->getOperand(0), change->from});
      if (change->to != target)
        images.insert({op->getResult(0), change->to});
    }
  }

  void spreadFrom(Image image) {
    auto [value, layout] = image;
    // A constant is converted at compile time, so its users need not agree. An
    // operand of lower rank is reshaped first, so its producer stays as it is.
    if (isFree(value) || cast<ShapedType>(value.getType()).getRank() !=
                             ImageAxes::of(layout).getRank())
      return;
    if (worksInAnyLayout(value.getDefiningOp()))
      consider(value.getDefiningOp(), layout);
    for (Operation *user : getReaders(value))
      if (worksInAnyLayout(user) &&
          llvm::is_contained(getImages(user, layout), value))
        consider(user, layout);
  }

  void consider(Operation *op, Layout layout) {
    if (!considered.insert(op).second)
      return;
    if (StringRef why = findObstacle(op, {layout, target}); !why.empty())
      return report.remark(op,
                           "stays in " + stringifyLayout(layout) + ": " + why);
    candidates[op] = {layout, worksInAnyLayout(op) ? cut.addNode() : kMoves};
    for (Value value : getImages(op, layout))
      images.insert({value, layout});
  }

  /// The node of an op that makes or takes `image`; none for a conversion that
  /// would absorb another one, or for a `tensor.dim`.
  std::optional<unsigned> getNode(Operation *op, Image image) {
    auto [value, layout] = image;
    if (getMeasuredDim(op, {layout, target}))
      return std::nullopt;
    if (std::optional<LayoutChange> change = LayoutChange::of(op)) {
      auto [near, far] = op == value.getDefiningOp()
                             ? std::pair(change->to, change->from)
                             : std::pair(change->from, change->to);
      if (near == layout)
        return far == target ? std::optional(kMoves) : std::nullopt;
    }
    auto found = candidates.find(op);
    bool follows = found != candidates.end() &&
                   found->second.layout == layout &&
                   llvm::is_contained(getImages(op, layout), value);
    return follows ? found->second.node : kStays;
  }

  void addNet(Image image) {
    auto [value, layout] = image;
    SmallVector<Operation *> ends = getReaders(value);
    ends.push_back(value.getDefiningOp());
    SmallVector<unsigned> nodes;
    for (Operation *op : ends)
      if (std::optional<unsigned> node = getNode(op, image))
        nodes.push_back(*node);
    cut.addNet(nodes, getConversionCost(value, {layout, target}));
  }

  Layout target;
  PassReport &report;
  MinCut cut;
  SetVector<Image> images;
  DenseSet<Operation *> considered;
  DenseMap<Operation *, Candidate> candidates;
};
} // namespace

DenseMap<Operation *, Layout>
qops::assignLayouts(Operation *root, Layout target, PassReport &report) {
  return Assigner(target, report).assign(root);
}
