//===- ShareLayers.cpp - One function for equal layers --------------------===//
//
// With its kernels shared, a model is still a long list of sizes, checks,
// allocations and calls. Nothing says where a layer starts, so the list is cut
// at each occurrence of one kind of op, the kind that leaves most pieces equal:
//
//   a | X b c | X b c | X b c | X d    =>    a layer() layer() layer() X d
//
// It does not matter if a piece starts in the middle of a layer. Memory has
// been planned and freed by now, so the ops only move.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "DeallocHelper.h"
#include "OpRun.h"
#include "Regions.h"

namespace mlir::qops {
#define GEN_PASS_DEF_SHARELAYERSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// A call passes a layer's buffers and sizes, which is about as much code as
/// this many ops.
constexpr int64_t kOpsPerCall = 16;

/// A model has few kinds of layers, and each search reads all of its ops.
constexpr int kMostSearches = 8;

/// Offsets and scales may differ between layers. A loop is compiled for the
/// values of its constants.
static bool isScalarOutsideLoops(OpOperand &use) {
  return use.get().getType().isIntOrIndexOrFloat() &&
         !use.getOwner()->getParentOfType<LoopLikeOpInterface>() &&
         !isa<LoopLikeOpInterface>(use.getOwner());
}

namespace {
/// The positions from `begin` up to `end`.
struct Piece {
  size_t begin, end;
};

/// The ops of a block, each with a hash of its form.
class OpList {
public:
  explicit OpList(Block &block);

  /// The pieces of the cut that saves the most ops, at least `leastSaved`,
  /// among those not taken before.
  SmallVector<Piece> takeBestCut(int64_t leastSaved);

  /// Replaces the equal ones of `pieces` by calls.
  void share(ArrayRef<Piece> pieces, SymbolTable &symbols);

private:
  int64_t countSavedOps(ArrayRef<Piece> pieces) const;

  std::vector<Operation *> ops;
  /// An op that is gone, or cannot move, has a hash of its own.
  std::vector<uint64_t> hashes;
  /// Polynomial hashes of each prefix, and the powers of their base.
  std::vector<uint64_t> prefixes, powers;
  DenseSet<uint64_t> takenCuts;
};
} // namespace

/// A stack buffer ends with its function, and a call's messages are its own.
static bool mustStay(Operation *op) {
  return isa<memref::AllocaOp>(op) || op->hasAttr(kCheckMessagesAttrName);
}

OpList::OpList(Block &block) {
  for (Operation &op : block.without_terminator()) {
    if (isConstantOrGlobal(&op))
      continue;
    ops.push_back(&op);
    hashes.push_back(
        mustStay(&op)
            ? llvm::hash_value(ops.size())
            : llvm::hash_value(OpRun(&op, isScalarOutsideLoops).getForm()));
  }
}

int64_t OpList::countSavedOps(ArrayRef<Piece> pieces) const {
  DenseMap<uint64_t, int64_t> counts;
  int64_t saved = 0;
  for (auto [begin, end] : pieces) {
    uint64_t hash = prefixes[end] - prefixes[begin] * powers[end - begin];
    if (counts[hash >> 1]++ != 0)
      saved += static_cast<int64_t>(end - begin) - kOpsPerCall;
  }
  return saved;
}

SmallVector<Piece> OpList::takeBestCut(int64_t leastSaved) {
  constexpr uint64_t kBase = 0x9e3779b97f4a7c15;
  prefixes = {0};
  powers = {1};
  llvm::MapVector<uint64_t, SmallVector<size_t>> occurrences;
  for (auto [position, hash] : llvm::enumerate(hashes)) {
    prefixes.push_back(prefixes.back() * kBase + hash);
    powers.push_back(powers.back() * kBase);
    occurrences[hash >> 1].push_back(position);
  }

  SmallVector<Piece> best;
  uint64_t bestKind = 0;
  for (auto &[kind, starts] : occurrences) {
    if (starts.size() < 2 || takenCuts.contains(kind))
      continue;
    // The last piece has no end of its own, so it is as long as the one before.
    starts.push_back(
        std::min(2 * starts.back() - starts[starts.size() - 2], ops.size()));
    SmallVector<Piece> pieces;
    for (auto [begin, end] : llvm::zip(starts, llvm::drop_begin(starts)))
      if (static_cast<int64_t>(end - begin) > kOpsPerCall)
        pieces.push_back({begin, end});
    if (int64_t saved = countSavedOps(pieces); saved >= leastSaved) {
      leastSaved = saved + 1;
      best = std::move(pieces);
      bestKind = kind;
    }
  }
  takenCuts.insert(bestKind);
  return best;
}

void OpList::share(ArrayRef<Piece> pieces, SymbolTable &symbols) {
  std::vector<OpRun> runs;
  SmallVector<Piece> places;
  for (Piece piece : pieces) {
    auto run = ArrayRef(ops).slice(piece.begin, piece.end - piece.begin);
    if (llvm::is_contained(run, nullptr) || llvm::any_of(run, mustStay))
      continue;
    runs.emplace_back(run, isScalarOutsideLoops);
    places.push_back(piece);
  }
  for (const EqualRuns &equal : findEqualRuns(runs)) {
    if (shareRuns(equal, "layer", symbols).empty())
      continue;
    for (const OpRun *run : equal) {
      auto [begin, end] = places[run - runs.data()];
      for (size_t position : llvm::seq(begin, end)) {
        ops[position] = nullptr;
        hashes[position] = llvm::hash_value(position + 1);
      }
    }
  }
}

/// Constants are then inputs of every layer, and part of none.
static void hoistConstants(Block &entry) {
  SmallVector<Operation *> constants;
  entry.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isConstantOrGlobal(op))
      constants.push_back(op);
    return op->hasTrait<OpTrait::IsIsolatedFromAbove>() ? WalkResult::skip()
                                                        : WalkResult::advance();
  });
  for (Operation *op : llvm::reverse(constants))
    op->moveBefore(&entry, entry.begin());
}

namespace {
struct ShareLayersPass : qops::impl::ShareLayersPassBase<ShareLayersPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.getBody().hasOneBlock() &&
          !function->hasAttr(kSharedAttrName) &&
          // A GPU's host knows that helper's tables only by the calls they
          // reach.
          !anyOpIn(function, callsDeallocHelper))
        shareLayers(function.front(), symbols);
  }

  void shareLayers(Block &entry, SymbolTable &symbols) {
    int64_t leastSaved = std::max<int64_t>(leastSavedOps, 1);
    if (static_cast<int64_t>(entry.getOperations().size()) <= leastSaved)
      return;
    hoistConstants(entry);
    OpList list(entry);
    for (int search = 0; search < kMostSearches; ++search) {
      SmallVector<Piece> pieces = list.takeBestCut(leastSaved);
      if (pieces.empty())
        return;
      list.share(pieces, symbols);
    }
  }
};
} // namespace
