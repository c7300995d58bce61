//===- SplitSums.cpp - Blocks that share K --------------------------------===//

#include "SplitSums.h"

#include "Codegen/GPU/Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::qops;

/// The accumulators in one access, and how many a thread loads at once.
constexpr int64_t kSumsPerAccess = kAccessBytes / kWordBytes,
                  kSumsInFlight = 64;

SplitSums::SplitSums(ScalarBuilder &b, const GemmSchedule &schedule,
                     Value tiles, Type sumType, int64_t count)
    : b(b), splits(schedule.splits), threads(schedule.getThreads()),
      partials(memref::AllocOp::create(
          b, getAsOpFoldResult(b.mul(tiles, splits * threads * count)),
          sumType)),
      counters(getCounters(b)) {}

void SplitSums::gather(Value tile, Value split, Value thread,
                       ArrayRef<Value> sums,
                       function_ref<void(ArrayRef<Value>)> finish) {
  auto type = VectorType::get(kSumsPerAccess, sums.front().getType());
  auto count = static_cast<int64_t>(sums.size());
  auto getPlace = [&](Value part, int64_t first) {
    Value block = b.add(b.mul(tile, splits), part);
    return b.add(
        b.add(b.mul(block, threads * count), b.mul(thread, kSumsPerAccess)),
        first * threads);
  };
  for (int64_t first = 0; first < count; first += kSumsPerAccess)
    vector::StoreOp::create(b,
                            vector::FromElementsOp::create(
                                b, type, sums.slice(first, kSumsPerAccess)),
                            partials, getPlace(split, first));

  int64_t atOnce = std::gcd<int64_t>(
      splits, llvm::bit_floor(std::max<uint64_t>(kSumsInFlight / count, 1)));
  auto addParts = [&](Value part, ValueRange before) {
    SmallVector<Value> totals(before);
    for (int64_t next : llvm::seq(atOnce))
      for (auto [number, total] : llvm::enumerate(totals))
        total = b.add(
            total, vector::LoadOp::create(
                       b, type, partials,
                       getPlace(b.add(part, next), number * kSumsPerAccess)));
    return totals;
  };
  Arrival arrival{counters, tile, b.index(splits), /*flagOffset=*/0};
  whenLastToArrive(b, arrival, thread, [&] {
    SmallVector<Value> zeros(count / kSumsPerAccess, b.constant(type, 0)),
        totals;
    for (Value some :
         b.loop(b.index(0), b.index(splits), atOnce, zeros, addParts))
      for (int64_t lane : llvm::seq(kSumsPerAccess))
        totals.push_back(vector::ExtractOp::create(b, some, lane));
    finish(totals);
  });
}
