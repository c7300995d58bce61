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

/// The window's columns and the tiles of a line are unrolled.
constexpr int64_t kWidestWindow = 7, kMostTiles = 4;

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

std::string LineSchedule::getName() const {
  return ("line_" + Twine(rows) + "x" + Twine(getColumns()) + "_" + dot->name)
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
    if (!conv || c.getSize(c.columnDim) % target.getLanes() != 0)
      return {};
    SetVector<int64_t> heights;
    for (int64_t tiles : llvm::seq_inclusive<int64_t>(1, kMostTiles))
      heights.insert(llvm::divideCeilSigned(conv->width.results, tiles));
    for (int64_t rows : heights)
      for (int64_t vectors : {1, 2, 3, 4}) {
        if (vectors * target.getLanes() <= c.getSize(c.columnDim) &&
            fitsRegisters(*conv, rows, vectors))
          schedules.push_back(
              qkernel::LineAttr::get(c.op->getContext(), target.name, dot->name,
                                     rows, vectors * target.getLanes()));
      }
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
    int64_t pixels = conv->width.results, lanes = target.getLanes(),
            channels = c.getSize(c.columnDim);
    if (int64_t least = llvm::divideCeilSigned(pixels, kMostTiles);
        line.getRows() < least || line.getRows() > pixels)
      return refuseSchedule(c) << "rows is " << line.getRows() << ", expected "
                               << least << " to " << pixels;
    if (channels % lanes != 0)
      return refuseSchedule(c)
             << "it needs a multiple of " << lanes << " output channels";
    if (line.getColumns() % lanes != 0 || line.getColumns() < 1 ||
        line.getColumns() > channels)
      return refuseSchedule(c)
             << "columns is " << line.getColumns()
             << ", expected a multiple of " << lanes << " up to " << channels;
    if (!fitsRegisters(*conv, line.getRows(), line.getColumns() / lanes))
      return refuseSchedule(c)
             << "a tile of " << line.getRows() << " by " << line.getColumns()
             << " does not fit the " << target.vectorRegisters
             << " registers of " << target.name;
    return success();
  }

  std::string getName(const Contraction &,
                      qkernel::ScheduleAttr schedule) override {
    return read(schedule).getName();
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
  LineSchedule read(qkernel::ScheduleAttr schedule) const {
    auto line = cast<qkernel::LineAttr>(schedule);
    return {{target.findDot(line.getInstruction()), target.getLanes(),
             line.getColumns() / target.getLanes()},
            line.getRows(),
            isLikeXeon(target)};
  }

  /// The registers are the sums, the weights of each tap, and two inputs.
  bool fitsRegisters(const LineConv &c, int64_t rows, int64_t vectors) const {
    return std::max(rows, vectors) < target.vectorRegisters &&
           (rows + c.width.taps) * vectors + 2 <= target.vectorRegisters;
  }

  /// The cycles of one line, for a row of the window and `vectors` columns.
  double estimateWindowRow(const LineConv &c, const LineSchedule &s,
                           int64_t vectors) const;

  CpuTarget target;
};
} // namespace

double LineFamily::estimateWindowRow(const LineConv &c, const LineSchedule &s,
                                     int64_t vectors) const {
  // To leave the loop over the steps, and start the next.
  constexpr double kLoopCycles = 12;
  auto steps = static_cast<double>(c.loopSizes.back()) / kLaneBytes;
  double cycles = 0;
  for (int64_t first = 0; first < c.width.results; first += s.rows) {
    // The weights, a prefetch, and then the pixels.
    int64_t dots = 0, weights = c.width.taps * vectors, loads = weights + 1;
    for (const auto &[position, taps] : c.width.listTaps(first, s.rows)) {
      dots += static_cast<int64_t>(taps.size()) * vectors;
      ++loads;
    }
    cycles += kLoopCycles +
              steps * estimateDotCycles(target, static_cast<double>(dots),
                                        static_cast<double>(loads),
                                        static_cast<double>(weights));
  }
  return cycles;
}

double LineFamily::cycles(const Contraction &c,
                          qkernel::ScheduleAttr schedule) {
  LineConv conv = *LineConv::match(c);
  LineSchedule s = read(schedule);
  int64_t columns = c.getSize(c.columnDim), vectors = columns / s.lanes;
  int64_t fullPanels = vectors / s.vectors, rest = vectors % s.vectors;
  double windowRowCycles =
      static_cast<double>(fullPanels) * estimateWindowRow(conv, s, s.vectors) +
      (rest ? estimateWindowRow(conv, s, rest) : 0);
  double windowRows = 0;
  for (int64_t line : llvm::seq(conv.height.results))
    for (int64_t tap : llvm::seq(conv.height.taps))
      windowRows += conv.height.isInside(line, tap);

  constexpr int64_t kTypicalBatch = 16;
  auto images = static_cast<double>(
      c.isForAnyBatch || ShapedType::isDynamic(c.loopSizes[0])
          ? kTypicalBatch
          : std::max<int64_t>(c.loopSizes[0], 1));
  double results = images * static_cast<double>(conv.height.results *
                                                conv.width.results * columns);
  double compute = images * windowRows * windowRowCycles +
                   results / static_cast<double>(s.lanes) * kRequantizeCycles;
  // A direct kernel copies the image to pad it, which its estimate leaves out.
  constexpr double kCopiedBytesPerCycle = 8;
  double imageBytes = static_cast<double>(conv.height.size) *
                      static_cast<double>(conv.width.size * c.loopSizes.back());
  compute -= std::min(images * imageBytes / kCopiedBytesPerCycle, compute / 10);
  auto bytes = static_cast<double>(c.getSize(c.getReductionDims()) * columns);
  return estimateOverlap(compute, estimateStreamCycles(target, bytes)) /
         results;
}

std::unique_ptr<KernelFamily> qops::createLineFamily(const CpuTarget &target) {
  return std::make_unique<LineFamily>(target);
}
