//===- SmallImages.cpp - A second kernel for a `?` image ------------------===//

#include "SmallImages.h"

#include "Codegen/CPU/Pack/CenteredWeights.h"
#include "WinogradSchedule.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::qops;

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

void qops::addSmallImageKernel(const Contraction &c,
                               ArrayRef<RankedSchedule> ranked,
                               const CpuTarget &target) {
  auto chosen = dyn_cast<qkernel::WinogradAttr>(ranked.front().schedule);
  const auto *other = llvm::find_if(ranked, [](const RankedSchedule &r) {
    return !isa<qkernel::WinogradAttr>(r.schedule);
  });
  if (!chosen || other == ranked.end() ||
      ShapedType::isStatic(c.getSize({winograd::Row, winograd::Column})))
    return;
  // In a branch, the packing could not move out of the loop.
  if (isa<LoopLikeOpInterface>(c.op->getParentOp()) && !c.hasLoadTimeWeights &&
      !CenteredWeights::areConstant(c))
    return;
  const auto *form =
      llvm::find_if(WinogradForm::getAll(), [&](const WinogradForm &each) {
        return each.tile == chosen.getTile();
      });

  TensorBuilder b(c.op->getLoc(), c.op);
  Value isLarge = isWinogradFaster(
      b, c, WinogradSchedule::get(c, target, *form, chosen.getRows(), chosen.getPaired()),
      other->family->cycles(c, other->schedule));
  auto branch = scf::IfOp::create(b, c.op->getResultTypes(), isLarge,
                                  /*withElseRegion=*/true);
  c.op->replaceAllUsesWith(branch);
  c.op->moveBefore(branch.thenBlock(), branch.thenBlock()->end());
  b.setInsertionPointAfter(c.op);
  scf::YieldOp::create(b, c.op->getResults());

  // Only this kernel needs a padded copy.
  b.setInsertionPointToStart(branch.elseBlock());
  IRMapping mapping;
  if (auto pad = c.input.data.value.getDefiningOp<tensor::PadOp>())
    b.clone(*pad, mapping);
  auto second = cast<qkernel::ContractOp>(b.clone(*c.op, mapping));
  second.setScheduleAttr(other->schedule);
  second.removeNumberAttr();
  scf::YieldOp::create(b, second->getResults());
}
