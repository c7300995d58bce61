//===- KernelChoice.cpp - The kernels that could run a contraction --------===//

#include "KernelChoice.h"

#include "AmxKernel.h"
#include "Codegen/Common/Halo.h"
#include "ContractionKernel.h"
#include "DepthwiseKernel.h"
#include "WinogradKernel.h"

using namespace mlir;
using namespace mlir::qops;

static KernelChoice offer(const Contraction &c, const Schedule &schedule) {
  return {schedule.getName(), schedule.rowsPerTask, schedule.rows,
          [c, schedule](TensorBuilder &b, linalg::GenericOp epilogue,
                        int64_t rows) {
            Schedule s = schedule;
            s.rowsPerTask = rows;
            Sizes sizes = getLoopSizes(b, c.op);
            return emitContractionKernel(
                b, c, s, sizes, packOperands(b, c, s, sizes), epilogue);
          }};
}

static KernelChoice offer(const Contraction &c,
                          const WinogradSchedule &schedule) {
  return {schedule.getName(), schedule.groupsPerTask * schedule.groupSize,
          schedule.groupSize,
          [c, schedule](TensorBuilder &b, linalg::GenericOp epilogue,
                        int64_t tiles) {
            WinogradSchedule s = schedule;
            s.groupsPerTask = tiles / s.groupSize;
            return emitWinogradKernels(b, c, s, epilogue);
          }};
}

static KernelChoice offer(const Contraction &c, const AmxSchedule &schedule) {
  return {schedule.getName(), schedule.rowsPerTask, schedule.rows,
          [c, schedule](TensorBuilder &b, linalg::GenericOp epilogue,
                        int64_t rows) {
            AmxSchedule s = schedule;
            s.rowsPerTask = rows;
            return emitAmxKernel(b, c, s, epilogue);
          }};
}

static KernelChoice offer(const Depthwise &c, int64_t pixels) {
  return {c.getName(pixels), 0, 1,
          [c, pixels](TensorBuilder &b, linalg::GenericOp epilogue, int64_t) {
            return emitDepthwiseKernel(b, c, pixels, epilogue);
          }};
}

/// One or two columns leave a kernel's lanes idle, while plain loops put a long
/// run across theirs.
static bool isFasterInPlainLoops(const SumOfProducts &c,
                                 const CpuTarget &target) {
  constexpr int64_t kLanesPerColumn = 8, kLongRun = 128;
  int64_t columns = c.getSize(c.columnDim);
  unsigned run = c.getReductionDims().back();
  return c.isFloat() && ShapedType::isStatic(columns) &&
         columns <= target.getLanes() / kLanesPerColumn &&
         c.getSize(run) >= kLongRun &&
         c.weights.data.indices.back().isFunctionOfDim(run);
}

static void followRanking(Operation *op, std::vector<KernelChoice> &choices) {
  auto ranking = op->getAttrOfType<ArrayAttr>(kRankingAttrName);
  for (Attribute name : ranking ? ranking.getValue() : ArrayRef<Attribute>()) {
    auto found = llvm::find_if(choices, [&](const KernelChoice &choice) {
      return name == StringAttr::get(op->getContext(), choice.name);
    });
    if (found != choices.end()) {
      std::rotate(choices.begin(), found, found + 1);
      return;
    }
  }
}

std::vector<KernelChoice> qops::rankKernels(const SumOfProducts &products,
                                            bool hasLoadTimeWeights,
                                            bool isRequested,
                                            const CpuTarget &target) {
  std::vector<KernelChoice> choices;
  if (!isRequested && isFasterInPlainLoops(products, target))
    return choices;
  if (std::optional<Depthwise> depthwise = Depthwise::match(products, target))
    for (int64_t pixels : depthwise->rankPixels())
      choices.push_back(offer(*depthwise, pixels));
  size_t depthwiseCount = choices.size();
  std::optional<Contraction> c = Contraction::match(products);
  // The other kernels read their input from a padded copy.
  if (!c || hasHugePadding(products.input.data.value))
    return choices;
  c->hasLoadTimeWeights = hasLoadTimeWeights;
  c->lengthenRun();

  TensorBuilder b(products.op->getLoc(), products.op);
  for (const Schedule &schedule : rankSchedules(*c, target))
    choices.push_back(offer(*c, schedule));
  auto offerFirstIfItPays = [&](const auto &ranked) {
    for (const auto &schedule : ranked)
      choices.push_back(offer(*c, schedule));
    if (!ranked.empty() && ranked.front().pays)
      std::rotate(choices.begin() + depthwiseCount,
                  choices.end() - ranked.size(), choices.end());
  };
  offerFirstIfItPays(rankWinogradSchedules(b, *c, target));
  offerFirstIfItPays(rankAmxSchedules(*c, target));
  followRanking(products.op, choices);
  return choices;
}
