//===- SecondKernels.cpp - Two kernels for one op with `?` sizes ----------===//

#include "SecondKernels.h"

#include "Kernels/Winograd/WinogradSchedule.h"
#include "MatrixProduct.h"
#include "Pack/CenteredWeights.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qops;

/// Runs `c` with `second` unless `keepsFirst`.
static void branchBetween(TensorBuilder &b, const Contraction &c,
                          Value keepsFirst, qkernel::ScheduleAttr second) {
  auto branch = scf::IfOp::create(b, c.op->getResultTypes(), keepsFirst,
                                  /*withElseRegion=*/true);
  c.op->replaceAllUsesWith(branch);
  c.op->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  b.setInsertionPointAfter(c.op);
  scf::YieldOp::create(b, c.op->getResults());

  // Each kernel pads its input in its own way, or not at all.
  b.setInsertionPointToStart(branch.elseBlock());
  auto pad = c.input.data.value.getDefiningOp<tensor::PadOp>();
  auto copy = cast<qkernel::ContractOp>(b.clone(*c.op));
  copy.setScheduleAttr(second);
  copy.removeNumberAttr();
  scf::YieldOp::create(b, copy->getResults());
  if (!pad)
    return;
  for (auto op : {cast<qkernel::ContractOp>(c.op), copy})
    op.getInputMutable().set(OpBuilder(op).clone(*pad)->getResult(0));
}

/// Null if none of `ranked` is `wanted`.
static const RankedSchedule *
findBest(ArrayRef<RankedSchedule> ranked,
         function_ref<bool(qkernel::ScheduleAttr)> wanted) {
  const auto *found = llvm::find_if(
      ranked, [&](const RankedSchedule &r) { return wanted(r.schedule); });
  return found == ranked.end() ? nullptr : found;
}

static double getCycles(const Contraction &c, const RankedSchedule &ranked) {
  return ranked.family->cycles(c, ranked.schedule);
}

/// Whether `s` beats a kernel that takes `cyclesPerElement` on any image.
static Value isWinogradFaster(TensorBuilder &b, const Contraction &c,
                              const WinogradSchedule &s,
                              double cyclesPerElement) {
  auto cycles = [&](double count) { return b.index(std::llround(count)); };
  Sizes sizes = c.getSizes(b);
  Value height = sizes[winograd::Row], width = sizes[winograd::Column];
  int64_t images = std::max<int64_t>(c.loopSizes[winograd::Batch], 1) /
                   CenteredWeights::countSamples(c);
  Value tiles = b.product({b.index(images), b.ceilDiv(height, s.form->tile),
                           b.ceilDiv(width, s.form->tile)});
  Value products =
      b.mul(b.ceilDiv(tiles, s.groupSize), cycles(s.costs.perGroup));
  Value loading = cycles(s.costs.loading);
  // As in `estimateOverlap`.
  Value total = s.costs.overlaps ? b.add(b.max(products, loading),
                                         b.div(b.min(products, loading), 4))
                                 : b.add(products, loading);
  total = b.add(total, b.mul(tiles, cycles(s.costs.perTile)));
  total = b.add(total, cycles(s.costs.transforming));
  auto elements = static_cast<double>(images * c.loopSizes[winograd::Output]);
  return b.less(
      total, b.product({height, width, cycles(elements * cyclesPerElement)}));
}

/// Winograd's weights are up to 8 times as large as a direct kernel's, and it
/// takes whole groups of tiles. On a small image that is many times slower.
static void coverSmallImages(TensorBuilder &b, const Contraction &c,
                             ArrayRef<RankedSchedule> ranked,
                             const CpuTarget &target) {
  auto chosen = cast<qkernel::WinogradAttr>(ranked.front().schedule);
  const RankedSchedule *other =
      findBest(ranked, [](qkernel::ScheduleAttr schedule) {
        return !isa<qkernel::WinogradAttr>(schedule);
      });
  if (!other ||
      ShapedType::isStatic(c.getSize({winograd::Row, winograd::Column})))
    return;
  const auto *form =
      llvm::find_if(WinogradForm::getAll(), [&](const WinogradForm &each) {
        return each.tile == chosen.getTile();
      });
  WinogradSchedule s = WinogradSchedule::get(c, target, *form,
                                             WinogradGroup::of(chosen, target));
  branchBetween(b, c, isWinogradFaster(b, c, s, getCycles(c, *other)),
                other->schedule);
}

/// An AMX tile lies within one row of the image, unless the windows are
/// gathered.
static void coverNarrowImages(TensorBuilder &b, const MatrixProduct &c,
                              ArrayRef<RankedSchedule> ranked) {
  const RankedSchedule *gathered =
      findBest(ranked, [](qkernel::ScheduleAttr schedule) {
        auto amx = dyn_cast<qkernel::AmxAttr>(schedule);
        return amx && amx.getGather();
      });
  if (!gathered || gathered == ranked.begin() ||
      ShapedType::isStatic(c.getSize(c.getLineDims())))
    return;
  constexpr int64_t kPercent = 100;
  Value length = b.product(pick(c.getSizes(b), c.getLineDims()));
  Value inPlace = b.mul(b.ceilDiv(length, kTileRows), kTileRows * kPercent);
  int64_t cost = std::llround(kPercent * getCycles(c, *gathered) /
                              getCycles(c, ranked.front()));
  branchBetween(b, c, b.lessEqual(inPlace, b.mul(length, cost)),
                gathered->schedule);
}

/// A few rows do not pay for packing the weights.
static void coverFewRows(TensorBuilder &b, const MatrixProduct &c,
                         ArrayRef<RankedSchedule> ranked) {
  const RankedSchedule *unpacked =
      findBest(ranked, llvm::IsaPred<qkernel::UnpackedAttr>);
  if (!unpacked || unpacked == ranked.begin() ||
      ShapedType::isStatic(c.getSize(c.rowDims)))
    return;
  // The cycles for one column: to pack it, and what each row then saves.
  auto typicalRows = static_cast<double>(c.estimateRows());
  auto direct = dyn_cast<qkernel::DirectAttr>(ranked.front().schedule);
  int64_t weightBytes = direct && direct.getInstruction() == "vpmaddwd" ? 2 : 1;
  double packing = c.estimatePackingCycles(weightBytes) * typicalRows;
  double saving = getCycles(c, *unpacked) - getCycles(c, ranked.front()) +
                  packing / typicalRows;
  int64_t leastRows = 1, mostRows = std::llround(packing / saving);
  for (unsigned dim : c.rowDims)
    leastRows *= std::max<int64_t>(c.loopSizes[dim], 1);
  if (leastRows > mostRows)
    return;
  Value rows = b.product(pick(c.getSizes(b), c.rowDims));
  branchBetween(b, c, b.less(b.index(mostRows), rows), unpacked->schedule);
}

void qops::addSecondKernel(const Contraction &c,
                           ArrayRef<RankedSchedule> ranked,
                           const CpuTarget &target) {
  // In a branch, the packing could not move out of the loop.
  if (isa<LoopLikeOpInterface>(c.op->getParentOp()) && !c.hasLoadTimeWeights &&
      !CenteredWeights::areConstant(c))
    return;
  TensorBuilder b(c.op->getLoc(), c.op);
  qkernel::ScheduleAttr first = ranked.front().schedule;
  if (isa<qkernel::WinogradAttr>(first))
    return coverSmallImages(b, c, ranked, target);
  std::optional<MatrixProduct> product = MatrixProduct::match(c);
  if (!product)
    return;
  if (isa<qkernel::AmxAttr>(first) &&
      product->getLineDims().size() < product->rowDims.size())
    return coverNarrowImages(b, *product, ranked);
  coverFewRows(b, *product, ranked);
}
