//===- LineFamily.cpp - Convs on small images -----------------------------===//

#include "Codegen/CPU/CostModel.h"
#include "Codegen/CPU/Families.h"
#include "Codegen/Common/Halo.h"
#include "LineKernel.h"

using namespace mlir;
using namespace mlir::qops;

/// The loops of a conv in NHWC: the batch, two axes, the output channel, the
/// window's two axes, and the input channel.
constexpr unsigned kLineLoops = 7, kOutputLoop = 3;

/// Each column of the window is a loop of its own.
constexpr int64_t kWidestWindow = 7;

/// The bytes that `vpdpbusd` sums in a lane.
constexpr int64_t kLaneBytes = 4;

/// The input without its padding, and that as a halo.
static std::pair<Value, Halo> splitHalo(const Contraction &c) {
  Value image = c.input.data.value;
  if (auto packed = dyn_cast<qkernel::PackedContractOp>(c.op))
    return {image, PackedOperands::of(packed).halo};
  Halo halo = takeHalo(image, kOutputLoop);
  return {image, halo};
}

/// The axis of loop `dim`, which is also that dimension of the image.
static std::optional<WindowAxis> matchAxis(const Contraction &c, Value image,
                                           const Halo &halo, unsigned dim) {
  unsigned tapDim = kOutputLoop + dim;
  AffineExpr index = c.input.data.indices[dim];
  std::optional<int64_t> before =
      halo.before[dim] ? getConstantIntValue(halo.before[dim]) : 0;
  int64_t size = cast<ShapedType>(image.getType()).getDimSize(dim);
  if (!before || ShapedType::isDynamic(size) || size == 0 ||
      llvm::any_of(llvm::seq(kLineLoops), [&](unsigned loop) {
        return index.isFunctionOfDim(loop) != (loop == dim || loop == tapDim);
      }))
    return std::nullopt;
  return WindowAxis{size,
                    c.loopSizes[dim],
                    c.loopSizes[tapDim],
                    getCoefficients(index, dim).front(),
                    getCoefficients(index, tapDim).front(),
                    *before};
}

std::optional<LineConv> LineConv::match(const Contraction &c) {
  const Indices &indices = c.input.data.indices;
  auto loop = [&](unsigned dim) {
    return getAffineDimExpr(dim, c.op->getContext());
  };
  ArrayRef<int64_t> fixed = ArrayRef(c.loopSizes).drop_front();
  if (c.isFloat() || c.loopSizes.size() != kLineLoops ||
      c.columnDim != kOutputLoop || indices.size() != kOutputLoop + 1 ||
      indices.front() != loop(0) || indices.back() != loop(kLineLoops - 1) ||
      ShapedType::isDynamicShape(fixed) || llvm::is_contained(fixed, 0) ||
      fixed.back() % kLaneBytes != 0 || !c.input.zeroPoint.indices.empty())
    return std::nullopt;
  std::optional<MatrixProduct> product = MatrixProduct::match(c);
  auto [image, halo] = splitHalo(c);
  if (!product || !product->outerDims.empty() || !halo.value ||
      halo.before.front() ||
      !isConstantIntValue(halo.value, c.input.isSigned() ? INT8_MIN : 0))
    return std::nullopt;
  std::optional<WindowAxis> height = matchAxis(c, image, halo, 1),
                            width = matchAxis(c, image, halo, 2);
  if (!height || !width || width->taps > kWidestWindow)
    return std::nullopt;
  product->tapDims = {kOutputLoop + 1, kOutputLoop + 2};
  product->contiguousDims = {kLineLoops - 1};
  return LineConv{*product, *height, *width};
}

std::string LineConv::getName(const Panels &panels) const {
  return ("line_" + Twine(width.results) + "x" + Twine(panels.getColumns()) +
          "_" + panels.dot->name)
      .str();
}

namespace {
class LineFamily : public KernelFamily {
public:
  explicit LineFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override {
    const DotInstruction *dot = target.findDot("vpdpbusd");
    std::optional<LineConv> conv = dot ? LineConv::match(c) : std::nullopt;
    SmallVector<qkernel::ScheduleAttr> schedules;
    for (int64_t vectors : {1, 2, 3, 4})
      if (conv && fits(*conv, vectors))
        schedules.push_back(
            qkernel::LineAttr::get(c.op->getContext(), target.name, dot->name,
                                   vectors * target.getLanes()));
    return schedules;
  }

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override;

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override {
    auto line = cast<qkernel::LineAttr>(schedule);
    if (line.getInstruction() != "vpdpbusd" || !target.findDot("vpdpbusd"))
      return refuseSchedule(c) << "it needs vpdpbusd, and a target that has it";
    std::optional<LineConv> conv = LineConv::match(c);
    if (!conv)
      return refuseSchedule(c)
             << "it needs a conv of bytes in NHWC, of static height and width, "
                "with a multiple of 4 input channels and no groups, that is "
                "padded with the lowest code";
    if (line.getColumns() % target.getLanes() != 0 ||
        !fits(*conv, line.getColumns() / target.getLanes()))
      return refuseSchedule(c)
             << "columns is " << line.getColumns()
             << ", expected a multiple of " << target.getLanes()
             << " that divides the output channels, and whose sums for "
             << conv->width.results << " pixels fit the registers";
    return success();
  }

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return LineConv::match(c)->getName(read(schedule));
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override {
    PackedForm form = getPanelForm(*LineConv::match(c), read(schedule));
    form.takesHalo = true;
    return form;
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    PackedOperands packed =
        packOperands(b, *LineConv::match(c), read(schedule));
    packed.halo = takeHalo(packed.input.value, kOutputLoop);
    return packed;
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitLineKernel(b, *LineConv::match(c), read(schedule), operands, output);
  }

private:
  Panels read(qkernel::ScheduleAttr schedule) const {
    auto line = cast<qkernel::LineAttr>(schedule);
    return {target.findDot(line.getInstruction()), target.getLanes(),
            line.getColumns() / target.getLanes()};
  }

  /// The registers are the sums, the weights, and two inputs.
  bool fits(const LineConv &c, int64_t vectors) const {
    return vectors > 0 && c.width.results < target.vectorRegisters &&
           c.getSize(c.columnDim) % (vectors * target.getLanes()) == 0 &&
           (c.width.results + 1) * vectors + 2 <= target.vectorRegisters;
  }

  CpuTarget target;
};
} // namespace

double LineFamily::cycles(const Contraction &c,
                          qkernel::ScheduleAttr schedule) {
  // To leave the loop over one tap's steps, and start the next.
  constexpr double kTapCycles = 4;
  LineConv conv = *LineConv::match(c);
  Panels panels = read(schedule);
  auto steps = static_cast<double>(c.loopSizes.back()) / kLaneBytes;
  double windowRowCycles = 0, windowRows = 0;
  for (int64_t tap : llvm::seq(conv.width.taps)) {
    int64_t pixels =
        llvm::count_if(llvm::seq(conv.width.results), [&](int64_t pixel) {
          return conv.width.isInside(pixel, tap);
        });
    windowRowCycles +=
        kTapCycles +
        steps * estimateStepCycles(target, *panels.dot, pixels, panels.vectors);
  }
  for (int64_t line : llvm::seq(conv.height.results))
    for (int64_t tap : llvm::seq(conv.height.taps))
      windowRows += conv.height.isInside(line, tap);

  // For one panel.
  constexpr int64_t kTypicalBatch = 16;
  auto images = static_cast<double>(
      c.isForAnyBatch || ShapedType::isDynamic(c.loopSizes[0])
          ? kTypicalBatch
          : std::max<int64_t>(c.loopSizes[0], 1));
  double results =
      images * static_cast<double>(conv.height.results * conv.width.results *
                                   panels.getColumns());
  double compute =
      images * windowRows * windowRowCycles +
      results / static_cast<double>(panels.lanes) * kRequantizeCycles;
  auto bytes = static_cast<double>(c.getSize(c.getReductionDims()) *
                                   c.getSize(c.columnDim));
  double share = static_cast<double>(panels.getColumns()) /
                 static_cast<double>(c.getSize(c.columnDim));
  return estimateOverlap(compute, share * estimateStreamCycles(target, bytes)) /
         results;
}

std::unique_ptr<KernelFamily> qops::createLineFamily(const CpuTarget &target) {
  return std::make_unique<LineFamily>(target);
}
