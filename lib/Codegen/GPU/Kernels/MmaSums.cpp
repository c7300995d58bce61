//===- MmaSums.cpp - A thread's accumulators on tensor cores --------------===//

#include "MmaSums.h"

#include "MmaInstructions.h"

using namespace mlir;
using namespace mlir::qops;

SmallVector<Value> MmaSums::listRows(ScalarBuilder &b, Value first,
                                     int64_t down, int64_t step) {
  SmallVector<Value> rows;
  for (int64_t i : llvm::seq(down))
    for (int64_t half : {0, 1})
      rows.push_back(b.add(first, i * step + half * kMmaRows / 2));
  return rows;
}

SmallVector<Value> MmaSums::getInitial(GemmView &view) const {
  SmallVector<Value> sums(getIndex(rows.size(), 0), view.b.i32(0));
  for (int64_t first = 0; first < 2 * across; first += span)
    for (auto [number, row] : llvm::enumerate(rows)) {
      SmallVector<Value> initial =
          view.getInitialSums(row, view.b.add(column, kQuad * first), span);
      for (int64_t place : llvm::seq(span))
        sums[getIndex(number, first + place)] = initial[place];
    }
  return sums;
}

void MmaSums::finish(GemmView &view, ArrayRef<Value> sums,
                     Value chunksSummed) const {
  for (int64_t first = 0; first < 2 * across; first += span)
    for (auto [number, row] : llvm::enumerate(rows)) {
      SmallVector<Value> own;
      for (int64_t place : llvm::seq(span))
        own.push_back(sums[getIndex(number, first + place)]);
      view.finish(row, view.b.add(column, kQuad * first), own,
                  view.sumsRows() ? sums[getIndex(number, 2 * across)]
                                  : Value(),
                  chunksSummed);
    }
}
