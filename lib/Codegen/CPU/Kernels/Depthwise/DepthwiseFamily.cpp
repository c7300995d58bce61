//===- DepthwiseFamily.cpp - Kernels with a channel in each lane ----------===//

#include "Codegen/CPU/Families.h"
#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "DepthwiseKernel.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

/// Turns `[block][step][slot][tap]` into the weights' parts, as
/// `[block][step][half][high, low][channel][tap]`. A half has the channels of
/// two vectors of slots, in the order of the input's bytes.
static std::vector<int8_t> splitWeights(const Depthwise &c,
                                        ArrayRef<int16_t> weights) {
  constexpr int64_t kTogether = Depthwise::kHalfBytes / 2;
  int64_t slots = c.getSlots(), steps = c.countSteps(), base = c.getSplitBase();
  std::vector<int8_t> parts(2 * weights.size());
  for (int64_t index : llvm::seq<int64_t>(weights.size())) {
    int64_t tap = index % 2, slot = index / 2 % slots, step = index / 2 / slots;
    int64_t weight = weights[index], high = 0;
    int64_t stepsLeft = steps - 1 - step % steps;
    if (!c.keepsLastTapWhole())
      high = llvm::divideFloorSigned(weight + base / 2, base);
    else if (stepsLeft > 0)
      high = weights[index + 2 * slots * stepsLeft] > 0
                 ? llvm::divideCeilSigned(weight, base)
                 : llvm::divideFloorSigned(weight, base);

    int64_t byte = c.getByte(slot), half = byte / kTogether % 2;
    int64_t channel =
        byte / Depthwise::kHalfBytes * kTogether + byte % kTogether;
    int64_t place = (step * 2 + half) * 2 * slots + 2 * channel + tap;
    parts[place] = static_cast<int8_t>(high);
    parts[place + slots] = static_cast<int8_t>(weight - high * base);
  }
  return parts;
}

/// Packs the filters as `[sample][block][step][vector][lane][tap of the step]`.
static Value packFilters(TensorBuilder &b, const Depthwise &c, int64_t pixels,
                         const CenteredWeights &centered) {
  // Weights are split from the order that a 16-bit kernel would take.
  const DotInstruction &dot = c.splitsWeights() ? *c.joining : *c.dot;
  Type element = getElementType(b, dot.operands);
  int64_t channels = c.getSize(c.columnDim), width = c.getWidth(pixels),
          blocks = c.countBlocks(pixels), taps = c.countTaps(),
          steps = c.countSteps();
  // A padding lane or tap repeats a real one: its input is zero, or its result
  // is not stored.
  int64_t slots = c.getSlots(),
          allBlocks = CenteredWeights::countSamples(c) * blocks;
  std::vector<int32_t> filters;
  for (int64_t block : llvm::seq(allBlocks))
    for (int64_t slot : llvm::seq(slots))
      filters.push_back(static_cast<int32_t>(
          block / blocks * channels +
          std::min(block % blocks * width, c.getLastStart(pixels)) +
          c.getByte(slot) % width));
  SmallVector<int64_t> shape = {allBlocks, steps, slots, dot.depth};
  if (!centered.isConstant()) {
    Value table = b.constantTensor({allBlocks, slots}, b.getI32Type(),
                                   asBytes(filters), "filters");
    Indices loops = b.loops(4);
    Value gathered = b.map(
        llvm::map_to_vector(shape, [&](int64_t size) { return b.index(size); }),
        element, Access{table, {loops[0], loops[2]}}, [&](ValueRange v) {
          Value tap = b.mul(b.position(1), dot.depth);
          tap = b.min(b.add(tap, b.position(3)), b.index(taps - 1));
          return b.convert(
              b.extract(centered.getTensor(), {b.toIndex(v[0]), tap}), element);
        });
    gathered.getDefiningOp()->setDiscardableAttr(kInBoundsAttrName,
                                                 b.getUnitAttr());
    return gathered;
  }
  std::vector<int16_t> packed;
  for (int64_t block : llvm::seq(allBlocks))
    for (int64_t step : llvm::seq(steps))
      for (int32_t filter : ArrayRef(filters).slice(block * slots, slots))
        for (int64_t tap : llvm::seq(step * dot.depth, (step + 1) * dot.depth))
          packed.push_back(centered.get(filter, std::min(tap, taps - 1)));
  if (c.splitsWeights()) {
    shape.back() = c.dot->depth;
    return b.constantTensor(shape, b.getI8Type(),
                            asBytes(splitWeights(c, packed)), "packed");
  }
  if (!dot.takesBytes())
    return b.constantTensor(shape, element, asBytes(packed), "packed");
  std::vector<int8_t> bytes(packed.begin(), packed.end());
  return b.constantTensor(shape, element, asBytes(bytes), "packed");
}

namespace {
class DepthwiseFamily : public KernelFamily {
public:
  explicit DepthwiseFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override {
    std::optional<Depthwise> conv = Depthwise::match(c, target);
    if (!conv)
      return {};
    // Bytes where the target multiplies them exactly. Else 16 bits, or bytes
    // that are split at compile time.
    const DotInstruction *bytes = target.getDot(DotOperands::U8S8);
    SmallVector<const DotInstruction *> dots;
    if (bytes && conv->canUse(*bytes) && CenteredWeights::fitBytes(*conv) &&
        (!bytes->saturates || CenteredWeights::areConstant(*conv)))
      dots.push_back(bytes);
    if (dots.empty() || bytes->saturates)
      dots.push_back(target.getDot(DotOperands::S16));
    SmallVector<qkernel::ScheduleAttr> schedules;
    for (const DotInstruction *dot : dots) {
      conv->use(*dot, target);
      for (int64_t pixels : conv->listPixels())
        schedules.push_back(qkernel::DepthwiseAttr::get(
            c.op->getContext(), target.name, dot->name, pixels));
    }
    return schedules;
  }

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override {
    Depthwise conv = read(c, schedule);
    // Split weights take more products, for which Zen 1 and 2 have one pipe,
    // and cannot be packed when a library is loaded.
    bool isShunned =
        conv.splitsWeights() && (target.isEarlyZen || c.willLiftWeights);
    return (isShunned ? 2 : 1) *
           static_cast<double>(conv.estimateOps(getPixels(schedule))) /
           static_cast<double>(Depthwise::kOpsPerCycle *
                               conv.getSize(conv.columnDim));
  }

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override {
    std::optional<Depthwise> conv = Depthwise::match(c, target);
    if (!conv)
      return refuseSchedule(c)
             << "it is no integer conv, depthwise or with narrow groups, "
                "that has a static count of 8 or more channels";
    StringRef name = cast<qkernel::DepthwiseAttr>(schedule).getInstruction();
    const DotInstruction *dot = target.findDot(name);
    if (!dot || !conv->canUse(*dot))
      return refuseSchedule(c)
             << target.name << " has no instruction '" << name << "' for a "
             << (conv->groupSize > 1 ? "grouped" : "depthwise") << " kernel";
    SmallVector<int64_t> counts = read(c, schedule).listPixels();
    if (!llvm::is_contained(counts, getPixels(schedule)))
      return refuseSchedule(c) << "pixels is " << getPixels(schedule)
                               << ", expected one of " << counts;
    return success();
  }

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName(getPixels(schedule));
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override {
    Depthwise conv = read(c, schedule);
    int64_t pixels = getPixels(schedule), depth = conv.dot->depth;
    Builder b(c.op);
    PackedForm form;
    form.input = qkernel::FormatAttr::get(b.getI8Type(), c.input.isSigned());
    form.weights = qkernel::FormatAttr::get(
        getElementType(b, conv.dot->operands), /*isSigned=*/true);
    form.layout = getLayout(c, qkernel::LayoutKind::ChannelBlocks,
                            {conv.lanes, pixels, depth});
    form.weightCount = CenteredWeights::countSamples(conv) *
                       conv.countBlocks(pixels) * conv.countSteps() *
                       conv.getSlots() * depth;
    form.takesHalo = true;
    return form;
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    Depthwise conv = read(c, schedule);
    if (conv.dot->takesBytes() && !CenteredWeights::fitBytes(conv))
      return refuseSchedule(c)
             << conv.dot->name
             << " needs weights that are known to be symmetric";
    if (conv.splitsWeights() && !CenteredWeights::areConstant(conv))
      return refuseSchedule(c) << conv.dot->name << " needs constant weights";
    PackedOperands packed;
    packed.input = c.input.data;
    packed.halo = takeHalo(packed.input.value, packed.input.indices.size() - 1);
    CenteredWeights centered(b, conv);
    packed.weights = packFilters(b, conv, getPixels(schedule), centered);
    // The kernel makes signed inputs unsigned.
    packed.terms = {{conv.splitGroups(
        centered.getInitialSums(c.input.isSigned() ? 128 : 0))}};
    return packed;
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitDepthwiseKernel(b, read(c, schedule), getPixels(schedule), operands,
                        output);
  }

private:
  static int64_t getPixels(qkernel::ScheduleAttr schedule) {
    return cast<qkernel::DepthwiseAttr>(schedule).getPixels();
  }

  Depthwise read(const Contraction &c, qkernel::ScheduleAttr schedule) const {
    Depthwise conv = *Depthwise::match(c, target);
    conv.use(*target.findDot(
                 cast<qkernel::DepthwiseAttr>(schedule).getInstruction()),
             target);
    return conv;
  }

  CpuTarget target;
};
} // namespace

std::unique_ptr<KernelFamily>
qops::createDepthwiseFamily(const CpuTarget &target) {
  return std::make_unique<DepthwiseFamily>(target);
}
