//===- WgmmaKernel.cpp - A GEMM on Hopper's tensor cores ------------------===//
//
// A block stays on its multiprocessor and takes every `gridDim`th tile. Its
// warps have roles, and meet only at the barriers of a ring of stages:
//
//   producer   one thread   waits for "empty", starts TMA, which ends "loaded"
//   padders    two warps    wait for "loaded", write the halo, end "padded"
//   consumers  2 x 4 warps  wait for both, run `wgmma`, end "empty"
//
// TMA pads with 0, so there are padders only if the halo holds something else.
//
// The two warpgroups of consumers either share the rows of a tile, or are two
// teams that take tiles in turn, so that one's epilogue runs during the other's
// products. The weights' columns are packed in the order that gives each thread
// neighbouring results; see PackGemm.h.
//
//===----------------------------------------------------------------------===//

#include "Codegen/GPU/Kernels/GemmView.h"
#include "Codegen/GPU/Kernels/MmaSums.h"
#include "Codegen/GPU/Launches.h"
#include "Codegen/GPU/TensorMaps.h"
#include "HopperInstructions.h"
#include "TensorInput.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kGroupWarps = 4, kProducerWarp = 8, kPadderThreads = 64;
/// The three warpgroups start with 168 registers a thread, and share them anew.
/// With more for the consumers, `ptxas` 13 loads all of an epilogue's scales
/// and biases at once, and spills.
constexpr int64_t kProducerRegisters = 72, kConsumerRegisters = 216;
/// `sum(x)` comes from a product with this many columns of ones.
constexpr int64_t kOnesColumns = 16;

namespace {
class WgmmaEmitter {
public:
  explicit WgmmaEmitter(GemmView &view)
      : view(view), b(view.b), schedule(view.schedule),
        input(*TensorInput::match(view.gemm)), depth(schedule.depthBytes),
        stageBytes((schedule.tile.rows + schedule.tile.columns) * depth),
        onesOffset(schedule.getSharedBytes()),
        barriersOffset(onesOffset + kOnesColumns * depth),
        teams(schedule.getTeams()),
        needsPadders(view.hasHalo() && !isZeroInteger(view.fill)) {}

  void emit();

private:
  enum Signal : uint8_t { Loaded, Padded, Empty, Turn };

  struct Tile {
    Value batch, firstRow, firstColumn;
    /// How many tiles the block has had before.
    Value ordinal;
  };
  /// A place in the ring, and the parity of the lap.
  struct Stage {
    Value slot, parity;
  };

  MemoryBarrier getBarrier(Signal signal, Value slot) {
    Value number = b.add(slot, signal * schedule.stages);
    return {b, b.add(b.add(shared, barriersOffset),
                     b.mul(number, MemoryBarrier::kBytes))};
  }
  Value toI32(Value value) { return b.convert(value, b.getI32Type()); }
  Value getAddress(const Stage &stage) {
    return b.add(shared, b.mul(stage.slot, stageBytes));
  }
  Sizes delinearize(Value flat, ArrayRef<Value> counts);
  Stage getStage(const Tile &tile, Value step);
  void forEachTile(Value team, int64_t stride,
                   function_ref<void(const Tile &)> body);
  void
  forEachStep(const Tile &tile,
              function_ref<void(const Stage &, ArrayRef<Value>, Value)> body);
  Sizes locateWindow(const Tile &tile, Value row);
  void storeChunk(Value offset, Value byte);

  void prepare();
  void produce(Value inputMap, Value weightsMap);
  void pad();
  void multiply(const Stage &stage, Value groupRow,
                MutableArrayRef<Value> sums);
  void consumeTile(const Tile &tile, Value team, Value groupRow);
  void consume();
  void emitBlock();

  GemmView &view;
  TensorBuilder &b;
  const GemmSchedule &schedule;
  TensorInput input;
  int64_t depth, stageBytes, onesOffset, barriersOffset, teams;
  bool needsPadders;

  /// The tiles along the batches, rows and columns, and the steps along the
  /// taps and within one.
  Sizes tileCounts, stepCounts;
  /// The bytes of a tap, and the packed columns of a batch.
  Value tapBytes, packedColumns;
  Value block, thread, warp, lane, shared;
};
} // namespace

/// In 32 bits, where a division is far cheaper.
Sizes WgmmaEmitter::delinearize(Value flat, ArrayRef<Value> counts) {
  auto narrow = [&](ArrayRef<Value> values) {
    return llvm::map_to_vector(values, [&](Value one) { return toI32(one); });
  };
  return narrow(b.delinearize(toI32(flat), narrow(counts)));
}

WgmmaEmitter::Stage WgmmaEmitter::getStage(const Tile &tile, Value step) {
  Value laps = b.index(2 * schedule.stages);
  Value first = b.rem(b.mul(tile.ordinal, b.product(stepCounts)), laps);
  Value count = b.add(toI32(first), toI32(step));
  return {b.rem(count, b.i32(schedule.stages)),
          b.rem(b.div(count, schedule.stages), b.i32(2))};
}

/// Every `stride`th of the block's tiles, from number `team` on. Blocks that
/// run together share rows of the input, which is the larger side.
void WgmmaEmitter::forEachTile(Value team, int64_t stride,
                               function_ref<void(const Tile &)> body) {
  Value blocks = gpu::GridDimOp::create(b, gpu::Dimension::x);
  Value own = b.div(
      toI32(b.add(b.sub(b.product(tileCounts), block), b.add(blocks, -1))),
      toI32(blocks));
  b.loop(team, b.toIndex(own), stride, [&](Value ordinal) {
    SmallVector<Value> position =
        delinearize(b.add(b.mul(ordinal, blocks), block), tileCounts);
    // With one tile of columns, LLVM would keep all their biases and scales in
    // registers.
    pinRegisters(b, position.back());
    auto widen = [&](Value value) {
      return b.convert(value, b.getIndexType(), /*isSigned=*/false);
    };
    body({widen(position[0]), b.mul(widen(position[1]), schedule.tile.rows),
          b.mul(widen(position[2]), schedule.tile.columns), ordinal});
  });
}

/// `body` gets the stage, the tap's offsets in the height and the width, and
/// after them the first byte in the tap; and the first byte of `k`.
void WgmmaEmitter::forEachStep(
    const Tile &tile,
    function_ref<void(const Stage &, ArrayRef<Value>, Value)> body) {
  scf::ForOp loop;
  b.loop(b.index(0), b.product(stepCounts), 1, [&](Value step) {
    loop = scf::getForInductionVarOwner(step);
    Sizes position = delinearize(step, stepCounts), offsets;
    for (const TensorAxis &axis : input.axes)
      offsets.push_back(axis.tap ? b.mul(position[*axis.tap], axis.dilation)
                                 : b.i32(0));
    offsets.push_back(b.mul(position.back(), depth));
    Value tap = b.div(toI32(step), toI32(stepCounts.back()));
    body(getStage(tile, step), offsets,
         b.add(b.mul(tap, toI32(tapBytes)), offsets.back()));
  });
  keepRolled(loop);
}

/// The image of a row of the tile, and its window's corner in that.
Sizes WgmmaEmitter::locateWindow(const Tile &tile, Value row) {
  Value rest = b.add(toI32(b.add(b.mul(tile.batch, view.rows), tile.firstRow)),
                     toI32(row));
  Sizes position(1 + input.axes.size());
  for (auto [axis, corner] :
       llvm::zip(llvm::reverse(input.axes), llvm::reverse(position))) {
    corner = b.add(b.mul(b.rem(rest, b.i32(axis.windows)), axis.stride),
                   -axis.before);
    rest = b.div(rest, axis.windows);
  }
  position.front() = rest;
  return position;
}

/// Fills the chunk at `offset` chunks into shared memory with `byte`.
void WgmmaEmitter::storeChunk(Value offset, Value byte) {
  constexpr int64_t kWords = kAccessBytes / 4;
  Value word =
      b.mul(b.convert(byte, b.getI32Type(), /*isSigned=*/false), 0x01010101);
  Value chunk = vector::BroadcastOp::create(
      b, VectorType::get(kWords, b.getI32Type()), word);
  vector::StoreOp::create(
      b, chunk, getSharedBuffer(b, 0, barriersOffset / 4, b.getI32Type()),
      ValueRange{b.mul(b.toIndex(offset), kWords)});
}

void WgmmaEmitter::prepare() {
  b.when(b.equal(thread, b.i32(0)), [&] {
    for (int64_t slot : llvm::seq(schedule.stages)) {
      getBarrier(Loaded, b.i32(slot)).init(1);
      getBarrier(Empty, b.i32(slot)).init(kProducerWarp / teams);
      if (needsPadders)
        getBarrier(Padded, b.i32(slot)).init(kPadderThreads);
    }
    for (int64_t team = 0; teams > 1 && team < teams; ++team)
      getBarrier(Turn, b.i32(team)).init(kGroupWarps);
  });
  if (view.sumsRows())
    b.when(b.isWithin(thread, b.i32(kOnesColumns * depth / kAccessBytes)), [&] {
      storeChunk(b.add(thread, onesOffset / kAccessBytes),
                 b.constant(b.getI8Type(), 1));
    });
  emitProxyFence(b);
  gpu::BarrierOp::create(b);
}

void WgmmaEmitter::produce(Value inputMap, Value weightsMap) {
  forEachTile(b.index(0), 1, [&](const Tile &tile) {
    Sizes window = locateWindow(tile, b.index(0));
    Value column = b.add(b.mul(tile.batch, packedColumns), tile.firstColumn);
    forEachStep(tile, [&](const Stage &stage, ArrayRef<Value> at, Value k) {
      // The first lap waits for parity 1, and so not at all.
      getBarrier(Empty, stage.slot).wait(b.sub(b.i32(1), stage.parity));
      MemoryBarrier loaded = getBarrier(Loaded, stage.slot);
      loaded.arriveAndExpect(stageBytes);
      Value target = getAddress(stage);
      if (input.isIm2col)
        emitTensorLoad(b, target, inputMap,
                       {at[2], window[2], window[1], window[0]}, {at[1], at[0]},
                       loaded);
      else
        emitTensorLoad(b, target, inputMap, {at[2], window[0]}, {}, loaded);
      // Past a tap's end these are the next tap's, but the input is 0 there.
      emitTensorLoad(b, b.add(target, schedule.tile.rows * depth), weightsMap,
                     {k, column}, {}, loaded);
    });
  });
}

void WgmmaEmitter::pad() {
  int64_t chunks = depth / kAccessBytes;
  Value own = b.rem(thread, b.i32(kPadderThreads));
  forEachTile(b.index(0), 1, [&](const Tile &tile) {
    SmallVector<std::pair<Value, Sizes>> rows;
    for (int64_t first = 0; first < schedule.tile.rows; first += kPadderThreads)
      rows.emplace_back(b.add(own, first),
                        locateWindow(tile, b.add(own, first)));
    forEachStep(tile, [&](const Stage &stage, ArrayRef<Value> at, Value) {
      getBarrier(Loaded, stage.slot).wait(stage.parity);
      for (const auto &[row, window] : rows) {
        Value isInside = b.boolean(true);
        for (auto [dim, axis] : llvm::enumerate(input.axes))
          isInside = b.both(
              b.isWithin(b.add(window[dim + 1], at[dim]), b.i32(axis.size)),
              isInside);
        Value line = b.add(b.mul(stage.slot, stageBytes / kAccessBytes),
                           b.mul(row, chunks));
        Value swizzle =
            b.rem(b.div(row, kSwizzleLines / chunks), b.i32(chunks));
        b.when(b.equal(isInside, b.boolean(false)), [&] {
          for (int64_t chunk : llvm::seq(chunks))
            b.when(
                b.isWithin(b.add(at[2], chunk * kAccessBytes), toI32(tapBytes)),
                [&] {
                  storeChunk(b.add(line, arith::XOrIOp::create(b, swizzle,
                                                               b.i32(chunk))),
                             view.fill);
                });
        });
      }
      emitProxyFence(b);
      getBarrier(Padded, stage.slot).arrive();
    });
  });
}

/// `sums` has those of each block of 64 rows: of the tile's columns, and then
/// of the ones.
void WgmmaEmitter::multiply(const Stage &stage, Value groupRow,
                            MutableArrayRef<Value> sums) {
  Value address = getAddress(stage);
  Value rows = describeMatrix(b, b.add(address, b.mul(groupRow, depth)), depth);
  Value columns =
      describeMatrix(b, b.add(address, schedule.tile.rows * depth), depth);
  Value ones = describeMatrix(b, b.add(shared, onesOffset), depth);
  ByteSigns signs = {view.gemm.input.isSigned(), view.gemm.weights.isSigned()};
  int64_t down = schedule.warpTile.rows / kWgmmaRows;
  size_t perBlock = sums.size() / down, count = schedule.tile.columns / 2;

  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t k = 0; k < depth; k += kMmaDepthBytes)
    for (int64_t i : llvm::seq(down)) {
      Value own = b.add(rows, (i * kWgmmaRows * depth + k) / kAccessBytes);
      MutableArrayRef<Value> part = sums.slice(i * perBlock, perBlock);
      emitWgmma(b, signs, own, b.add(columns, k / kAccessBytes),
                part.take_front(count));
      if (view.sumsRows())
        emitWgmma(b, signs, own, ones, part.drop_front(count));
    }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
}

void WgmmaEmitter::consumeTile(const Tile &tile, Value team, Value groupRow) {
  view.setBatch(tile.batch);
  Value warpRow = b.mul(b.rem(warp, b.i32(kGroupWarps)), kMmaRows);
  Value firstRow =
      b.add(tile.firstRow,
            b.toIndex(b.add(b.add(groupRow, warpRow), b.div(lane, kQuad))));
  MmaSums layout{
      MmaSums::listRows(b, firstRow, schedule.warpTile.rows / kWgmmaRows,
                        kWgmmaRows),
      b.add(tile.firstColumn,
            b.mul(b.toIndex(b.rem(lane, b.i32(kQuad))), schedule.span)),
      schedule.tile.columns / kMmaColumns, schedule.span,
      view.sumsRows() ? kOnesColumns / kMmaColumns : 0};
  auto arriveForWarp = [&](Value condition, Signal signal, Value slot) {
    b.when(b.both(b.equal(lane, b.i32(0)), condition),
           [&] { getBarrier(signal, slot).arrive(); });
  };

  SmallVector<Value> sums = layout.getInitial(view);
  pinRegisters(b, sums);
  // A parity tells only two laps apart, so a team must not wait for its stages
  // before the other has had its own. The first turn of team 0 is free.
  if (teams > 1)
    getBarrier(Turn, team)
        .wait(b.rem(b.add(b.add(toI32(b.div(tile.ordinal, teams)), team), 1),
                    b.i32(2)));

  Value steps = b.product(stepCounts);
  scf::ForOp loop;
  sums.push_back(b.i32(0));
  sums =
      b.loop(b.index(0), steps, 1, sums, [&](Value step, ValueRange carried) {
        loop = scf::getForInductionVarOwner(step);
        SmallVector<Value> next = carried.drop_back();
        Stage stage = getStage(tile, step);
        getBarrier(Loaded, stage.slot).wait(stage.parity);
        if (needsPadders)
          getBarrier(Padded, stage.slot).wait(stage.parity);
        multiply(stage, groupRow, next);
        // This stage is still being read, but the one before is free.
        NVVM::WgmmaWaitGroupSyncOp::create(b, uint64_t{1});
        arriveForWarp(b.less(b.index(0), step), Empty, carried.back());
        next.push_back(stage.slot);
        return next;
      });
  keepRolled(loop);
  Value lastSlot = sums.pop_back_val();
  if (teams > 1)
    arriveForWarp(b.boolean(true), Turn, b.sub(b.i32(1), team));
  NVVM::WgmmaWaitGroupSyncOp::create(b, uint64_t{0});
  pinRegisters(b, sums);
  arriveForWarp(b.less(b.index(0), steps), Empty, lastSlot);

  // What TMA adds beyond a tap's chunks is 0, and so is not in `sum(x)`.
  layout.finish(view, sums, b.product(view.chunkCounts));
}

void WgmmaEmitter::consume() {
  Value group = b.div(warp, kGroupWarps), zero = b.i32(0);
  Value team = teams > 1 ? group : zero;
  Value groupRow = teams > 1 ? zero : b.mul(group, schedule.warpTile.rows);
  forEachTile(b.toIndex(team), teams,
              [&](const Tile &tile) { consumeTile(tile, team, groupRow); });
}

void WgmmaEmitter::emitBlock() {
  view.enter(b.index(0), b.index(0));
  const auto &[height, width] = input.axes;
  Value lines = b.mul(view.batches, view.rows);
  Value inputMap =
      input.isIm2col
          ? createTensorMap(
                b, view.input,
                {b.div(lines, height.windows * width.windows),
                 b.index(height.size), b.index(width.size), tapBytes},
                schedule.tile.rows, depth,
                {-width.before, -height.before, width.getUpperCorner(),
                 height.getUpperCorner(), width.stride, height.stride})
          : createTensorMap(b, view.input, {lines, tapBytes},
                            schedule.tile.rows, depth);
  Value weightsMap =
      createTensorMap(b, view.weights,
                      {b.mul(view.batches, packedColumns),
                       b.mul(b.product(view.chunkCounts), kAccessBytes)},
                      schedule.tile.columns, depth);

  shared = toI32(memref::ExtractAlignedPointerAsIndexOp::create(
      b, getSharedBuffer(b, 0, barriersOffset, b.getI8Type())));
  lane = b.rem(thread, b.i32(kWarpThreads));
  // The shuffle tells `ptxas` that descriptors are the same in all lanes.
  warp = shuffle(b, b.div(thread, kWarpThreads), 0, gpu::ShuffleMode::IDX);
  prepare();

  auto roles = scf::IfOp::create(b, b.less(warp, b.i32(kProducerWarp)),
                                 /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(roles.thenYield());
  NVVM::SetMaxRegisterOp::create(b, kConsumerRegisters,
                                 NVVM::SetMaxRegisterAction::increase);
  consume();
  b.setInsertionPoint(roles.elseYield());
  NVVM::SetMaxRegisterOp::create(b, kProducerRegisters,
                                 NVVM::SetMaxRegisterAction::decrease);
  b.when(b.equal(warp, b.i32(kProducerWarp)), [&] {
    b.when(NVVM::ElectSyncOp::create(b, b.getI1Type(), /*membermask=*/Value()),
           [&] { produce(inputMap, weightsMap); });
  });
  if (needsPadders)
    b.when(b.less(b.i32(kProducerWarp + 1), warp), [&] { pad(); });
}

void WgmmaEmitter::emit() {
  tileCounts = {view.batches, b.ceilDiv(view.rows, schedule.tile.rows),
                b.ceilDiv(view.columns, schedule.tile.columns)};
  tapBytes = b.mul(view.chunkCounts.back(), kAccessBytes);
  stepCounts = view.chunkCounts;
  stepCounts.back() = b.ceilDiv(tapBytes, depth);
  packedColumns = b.mul(b.ceilDiv(view.columns, schedule.getColumnGroup()),
                        schedule.getColumnGroup());
  int64_t sharedBytes =
      barriersOffset + (Turn * schedule.stages + teams) * MemoryBarrier::kBytes;
  gpu::LaunchOp launch =
      emitLaunch(b, schedule.getName(),
                 {b.product(tileCounts), schedule.getThreads(), sharedBytes},
                 [&](Value blockId, Value threadId) {
                   block = blockId;
                   thread = toI32(threadId);
                   emitBlock();
                 });
  launch->setDiscardableAttr(kPersistentAttrName, b.getUnitAttr());
}

void qops::emitWgmmaKernel(GemmView &view) { WgmmaEmitter(view).emit(); }
