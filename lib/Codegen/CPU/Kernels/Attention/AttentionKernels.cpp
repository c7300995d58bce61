//===- AttentionKernels.cpp - Choosing a CPU's tile for attention ---------===//

#include "AttentionKernels.h"

#include "Codegen/Common/TargetOption.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::qops;

/// Each column of a tile of keys takes a register for its address.
constexpr int64_t kMostColumns = 8;

int64_t qops::getMostSums(const CpuTarget &target) {
  // An emulated multiply-add takes many registers, and much code.
  constexpr int64_t kMostEmulated = 4;
  if (target.isX86() && !target.has("fma"))
    return kMostEmulated;
  return target.vectorRegisters * 3 / 4;
}

bool qops::doesTileFit(int64_t scalars, int64_t vectors,
                       const CpuTarget &target) {
  // LLVM broadcasts a scalar while the one before is still in use.
  constexpr int64_t kBroadcasts = 2;
  return scalars * vectors <= getMostSums(target) &&
         (scalars + 1) * vectors + kBroadcasts <= target.vectorRegisters;
}

void qops::prefetchFeatures(ScalarBuilder &b, const Heads &heads, Value sample,
                            Value head, Value position, Value first,
                            int64_t count) {
  int64_t inLine = kCacheLineBytes / getElementBytes(heads.value);
  for (int64_t feature = 0; feature < count; feature += inLine)
    memref::PrefetchOp::create(
        b, heads.value,
        heads.arrange(sample, head, position, b.add(first, feature)),
        /*isWrite=*/false, /*localityHint=*/3, /*isDataCache=*/true);
}

/// The vectors of rows in a tile. Three need the fewest loads for each product.
static int64_t chooseVectors(const Attention &a, const CpuTarget &target) {
  // With more features, a tall tile's queries and sums would not stay in cache.
  constexpr int64_t kMostFeaturesForTallTile = 512;
  if (a.keys.getWidth() + a.values.getWidth() > kMostFeaturesForTallTile)
    return 1;
  return doesTileFit(kMostColumns, 3, target) ? 3 : 2;
}

LogicalResult qops::scheduleCpuAttentions(Operation *root,
                                          const CpuTarget &target) {
  return scheduleAttentions(root, target.name, [&](const Attention &a) {
    int64_t vectors = chooseVectors(a, target);
    int64_t rows = vectors * target.getLanes();
    int64_t columns = kMostColumns;
    while (!doesTileFit(columns, vectors, target))
      --columns;
    // The other kernel goes through the keys once for each query. A step of
    // decoding always takes it, so that threads share the keys.
    constexpr int64_t kMostFewQueries = 6;
    int64_t group = a.getGroupSize();
    return qkernel::AttentionTileAttr::get(
        root->getContext(), target.name, rows, columns,
        std::clamp(target.getLanes(), group, kMostFewQueries * group));
  });
}

static LogicalResult emitAttention(TensorBuilder &b, qkernel::AttentionOp op) {
  qkernel::AttentionTileAttr schedule = op.getScheduleAttr();
  FailureOr<CpuTarget> target =
      lookupTarget<CpuTarget>(schedule.getTarget(), op);
  if (failed(target))
    return failure();
  int64_t lanes = target->getLanes(), columns = schedule.getColumns();
  int64_t vectors = schedule.getRows() / lanes;
  if (vectors < 1 || schedule.getRows() % lanes != 0 || columns < 1 ||
      vectors > target->vectorRegisters / columns)
    return op.emitOpError()
           << "cannot take its schedule: expected rows in vectors of " << lanes
           << ", and a tile of at most " << target->vectorRegisters
           << " vectors";
  AttentionView view(b, op);
  view.chooseByRows(
      schedule.getFew(),
      static_cast<int64_t>(llvm::alignTo(view.values.getWidth(), lanes)) +
          lanes,
      [&](Value partials) { emitFewRowsKernels(view, *target, partials); },
      [&] { emitManyRowsKernel(view, *target, schedule); });
  return success();
}

LogicalResult qops::emitCpuAttentions(Operation *root) {
  return replaceAttentions(root, emitAttention);
}
