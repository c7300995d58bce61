//===- DepthwiseKernel.cpp - A depthwise conv on dot products -------------===//

#include "DepthwiseKernel.h"

#include "Codegen/CPU/Kernels/WindowReader.h"
#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/ToLLVM/DotInstructions.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Epilogue.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kVectors = Depthwise::kVectors,
                  kHalfBytes = Depthwise::kHalfBytes;

namespace {
class DepthwiseEmitter {
public:
  DepthwiseEmitter(TensorBuilder &b, const Depthwise &c, int64_t pixels,
                   const PackedOperands &operands)
      : b(b), c(c), dot(*c.dot), element(getElementType(b, dot.operands)),
        sizes(c.getSizes(b)), tapDims(c.getReductionDims()), lanes(c.lanes),
        channels(c.getSize(c.columnDim)), pixels(pixels),
        width(c.getWidth(pixels)), blocks(c.countBlocks(pixels)),
        taps(c.countTaps()), steps(c.countSteps()),
        input(b, operands.input.value, operands.halo) {}

  void emit(const PackedOperands &operands, Value buffer);

private:
  /// The accumulators' initial value, or an input of the epilogue.
  struct Operand {
    Access access;
    /// If it has one value for each channel, a copy as `[block][slot]`.
    Value table;
  };

  Value getFirstChannel(Value block) {
    Value channel = b.mul(block, width);
    return channels % width == 0
               ? channel
               : b.min(channel, b.index(c.getLastStart(pixels)));
  }

  Sizes locateTap(ArrayRef<Value> pixel, int64_t tap, Value channel);
  Sizes moveAlongRow(ArrayRef<Value> pixel, int64_t distance);
  Value loadTap(ArrayRef<Value> pixel, int64_t tap, Value channel);
  SmallVector<Value> interleaveTaps(ArrayRef<Value> registers);
  SmallVector<Value> spreadGroups(ArrayRef<Value> registers,
                                  int64_t firstInput);
  Value sumBlock(ArrayRef<Value> pixel, Value block, Value channel);
  Value sumSplitBlock(ArrayRef<Value> pixel, Value block, Value channel);
  Value getFirstWeight(ArrayRef<Value> pixel, Value block);
  Value toSlots(ArrayRef<Value> parts);
  Operand makeOperand(const Access &access);
  void emitBlock(ArrayRef<Value> pixel, Value block);
  void emitRow(ArrayRef<Value> row, Value firstBlock, int64_t blockCount);

  TensorBuilder &b;
  const Depthwise &c;
  const DotInstruction &dot;
  Type element;
  Sizes sizes;
  SmallVector<unsigned> tapDims;
  int64_t lanes, channels, pixels, width, blocks, taps, steps;

  WindowReader input;
  Value weights;
  Access output;
  Operand initial;
  SmallVector<Operand> epilogueInputs;
};
} // namespace

Sizes DepthwiseEmitter::locateTap(ArrayRef<Value> pixel, int64_t tap,
                                  Value channel) {
  Sizes position(pixel);
  position.push_back(channel);
  llvm::append_range(position,
                     b.delinearize(b.index(tap), pick(sizes, tapDims)));
  return llvm::map_to_vector(c.input.data.indices, [&](AffineExpr expression) {
    Value index = b.index(0);
    for (unsigned dim : llvm::reverse(llvm::seq<unsigned>(position.size())))
      index =
          b.add(b.mul(position[dim], getCoefficients(expression, dim).front()),
                index);
    return index;
  });
}

/// The last pixel of a row of `?` length fills what is left of a register.
Sizes DepthwiseEmitter::moveAlongRow(ArrayRef<Value> pixel, int64_t distance) {
  Sizes moved(pixel);
  Value &column = moved[c.getRowDim()];
  column = b.add(column, distance);
  if (distance > 0 && input.isAtBorder() &&
      !getConstantIntValue(sizes[c.getRowDim()]))
    column = b.min(column, b.add(sizes[c.getRowDim()], -1));
  return moved;
}

/// A whole register of unsigned bytes, for the pixels from `pixel` on.
Value DepthwiseEmitter::loadTap(ArrayRef<Value> pixel, int64_t tap,
                                Value channel) {
  auto parts = llvm::map_to_vector(llvm::seq(pixels), [&](int64_t part) {
    return input.read(locateTap(moveAlongRow(pixel, part), tap, channel),
                      width);
  });
  Value bytes = joinVectors(b, parts, pixels * width);
  if (c.input.isSigned())
    bytes = arith::XOrIOp::create(b, bytes, b.like(bytes, INT8_MIN));
  int64_t count = pixels * width;
  if (count == c.getSlots())
    return bytes;
  // `keepFilled` in SelectInstructions.cpp looks for this shuffle.
  auto picks = llvm::map_to_vector(
      llvm::seq(c.getSlots()), [&](int64_t i) { return std::min(i, count); });
  return vector::ShuffleOp::create(b, bytes, b.like(bytes, 0), picks);
}

/// Interleaves the elements of `lhs` and `rhs`, taking the low or the high half
/// of each 128 bits, as `punpcklbw` and `punpckhbw` do for bytes.
static Value interleave(ScalarBuilder &b, Value lhs, Value rhs, bool isHigh) {
  int64_t count = cast<VectorType>(lhs.getType()).getNumElements();
  int64_t part = kHalfBytes / getElementBytes(lhs);
  return vector::ShuffleOp::create(
      b, lhs, rhs, llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
        return i % 2 * count + i / part * part + (isHigh ? part / 2 : 0) +
               i % part / 2;
      }));
}

/// The dot-product input for each accumulator vector, given one register for
/// each tap of a step.
SmallVector<Value> DepthwiseEmitter::interleaveTaps(ArrayRef<Value> registers) {
  Value first = registers.front();
  Value zeros = b.like(first, 0);
  if (dot.depth == 1) {
    SmallVector<Value> x;
    for (bool isHigh : {false, true}) {
      Value widened =
          vector::BitCastOp::create(b, VectorType::get(2 * lanes, element),
                                    interleave(b, first, zeros, isHigh));
      x.append(splitVector(b, widened, lanes));
    }
    return x;
  }
  // The four bytes of each lane, of which 16-bit taps take every other one.
  SmallVector<Value> bytes(4, zeros);
  for (auto [tap, loaded] : llvm::enumerate(registers))
    bytes[tap * 4 / dot.depth] = loaded;
  return llvm::map_to_vector(llvm::seq(kVectors), [&](int64_t index) -> Value {
    bool isHigh = index / 2 != 0;
    Value even = interleave(b, bytes[0], bytes[2], isHigh);
    Value all = interleave(b, even, interleave(b, bytes[1], bytes[3], isHigh),
                           index % 2 != 0);
    return b.createOrFold<vector::BitCastOp>(
        VectorType::get(dot.depth * lanes, element), all);
  });
}

/// The same for groups, whose inputs from `firstInput` on are the taps. A step
/// takes a second register only if it has room for two groups.
SmallVector<Value> DepthwiseEmitter::spreadGroups(ArrayRef<Value> registers,
                                                  int64_t firstInput) {
  Value second = registers.size() > 1 ? registers[1] : b.like(registers[0], 0);
  int64_t elementBytes = getElementBytes(dot.operands);
  return llvm::map_to_vector(llvm::seq(kVectors), [&](int64_t index) -> Value {
    SmallVector<int64_t> picks;
    for (int64_t slot : llvm::seq(index * lanes, (index + 1) * lanes))
      for (int64_t input : llvm::seq(firstInput, firstInput + dot.depth)) {
        int64_t byte =
            llvm::alignDown(c.getByte(slot), c.groupSize) + input % c.groupSize;
        picks.push_back(input / c.groupSize * c.getSlots() + byte);
        picks.append(elementBytes - 1, c.getSlots() + byte);
      }
    return b.createOrFold<vector::BitCastOp>(
        VectorType::get(dot.depth * lanes, element),
        vector::ShuffleOp::create(b, registers[0], second, picks));
  });
}

Value DepthwiseEmitter::getFirstWeight(ArrayRef<Value> pixel, Value block) {
  if (moves(c.weights.data, 0))
    block = b.add(b.mul(pixel.front(), blocks), block);
  return b.mul(block, steps * c.getSlots() * dot.depth);
}

Value DepthwiseEmitter::sumSplitBlock(ArrayRef<Value> pixel, Value block,
                                      Value channel) {
  SmallVector<Value> sums(
      kVectors, b.constant(VectorType::get(lanes, b.getI32Type()), 0));
  auto words = VectorType::get(2 * lanes, b.getI16Type());
  Value factors = vector::BitCastOp::create(
      b, words, b.like(sums.front(), 1 << 16 | c.getSplitBase()));
  Value firstWeight = getFirstWeight(pixel, block);
  for (int64_t first = 0; first < taps; first += Depthwise::kMostSplitTaps) {
    // `[half][high, low]`.
    SmallVector<Value> parts(kVectors, b.constant(words, 0));
    int64_t end = std::min(first + Depthwise::kMostSplitTaps, taps);
    for (int64_t tap = first; tap < end; tap += 2) {
      Value even = loadTap(pixel, tap, channel);
      Value odd =
          tap + 1 < end ? loadTap(pixel, tap + 1, channel) : b.like(even, 0);
      for (auto [index, part] : llvm::enumerate(parts)) {
        if (index % 2 == 0 && tap + 1 == taps && c.keepsLastTapWhole())
          continue;
        int64_t place = tap / 2 * kVectors + static_cast<int64_t>(index);
        Value w =
            vector::LoadOp::create(b, cast<VectorType>(even.getType()), weights,
                                   b.add(firstWeight, place * c.getSlots()));
        part = emitLanewiseDot(b, dot, interleave(b, even, odd, index / 2 != 0),
                               w, part);
      }
    }
    for (auto [index, sum] : llvm::enumerate(sums))
      sum =
          emitLanewiseDot(b, *c.joining,
                          interleave(b, parts[index / 2 * 2],
                                     parts[index / 2 * 2 + 1], index % 2 != 0),
                          factors, sum);
  }
  return joinVectors(b, sums, c.getSlots());
}

Value DepthwiseEmitter::sumBlock(ArrayRef<Value> pixel, Value block,
                                 Value channel) {
  SmallVector<Value> sums(
      kVectors, b.constant(VectorType::get(lanes, b.getI32Type()), 0));
  auto whole =
      VectorType::get(4 * lanes / getElementBytes(dot.operands), element);
  int64_t operand = dot.depth * lanes, stride = kVectors * operand;
  Value firstWeight = getFirstWeight(pixel, block);
  SmallVector<Value> registers;
  for (int64_t step : llvm::seq(steps)) {
    // The taps of one group's inputs share a register.
    int64_t first = step * dot.depth, end = std::min(first + dot.depth, taps);
    if (first % c.groupSize == 0)
      registers.clear();
    for (int64_t tap : llvm::seq(first, end))
      if (tap % c.groupSize == 0)
        registers.push_back(loadTap(pixel, tap, channel));
    SmallVector<Value> x = c.groupSize > 1
                               ? spreadGroups(registers, first % c.groupSize)
                               : interleaveTaps(registers);
    for (int64_t index = 0; index < kVectors;) {
      Value loaded = vector::LoadOp::create(
          b, whole, weights,
          b.add(firstWeight, step * stride + index * operand));
      for (Value w : splitVector(b, loaded, operand)) {
        sums[index] = emitLanewiseDot(b, dot, x[index], w, sums[index]);
        ++index;
      }
    }
  }
  return joinVectors(b, sums, c.getSlots());
}

/// Permutes `parts` into slot order. It has a vector of `width` channels for
/// each pixel, or one for all pixels.
Value DepthwiseEmitter::toSlots(ArrayRef<Value> parts) {
  int64_t count = width * static_cast<int64_t>(parts.size());
  Value all = joinVectors(b, parts, count);
  return b.createOrFold<vector::ShuffleOp>(
      all, all, llvm::map_to_vector(llvm::seq(c.getSlots()), [&](int64_t slot) {
        return c.getByte(slot) % count;
      }));
}

DepthwiseEmitter::Operand DepthwiseEmitter::makeOperand(const Access &access) {
  if (access.indices != Indices{b.getAffineDimExpr(c.columnDim)} ||
      !isLaidOutAsInVectors(getElementTypeOrSelf(access.value)))
    return {access, {}};
  // In a chain of layers, all bands share one table.
  OpBuilder::InsertionGuard guard(b);
  if (Operation *bands = findTaskLoop(b);
      bands &&
      !bands->isAncestor(Value(access.value).getParentRegion()->getParentOp()))
    b.setInsertionPoint(bands);
  Value table =
      allocateScratch(b, MemRefType::get({blocks, c.getSlots()},
                                         getElementTypeOrSelf(access.value)));
  b.loop(b.index(0), b.index(blocks), 1, [&](Value block) {
    Value part = vector::LoadOp::create(
        b, VectorType::get(width, getElementTypeOrSelf(table)), access.value,
        getFirstChannel(block));
    vector::StoreOp::create(b, toSlots(part), table,
                            ValueRange{block, b.index(0)});
  });
  return {access, table};
}

void DepthwiseEmitter::emitBlock(ArrayRef<Value> pixel, Value block) {
  Value channel = getFirstChannel(block);
  LaneEmitter part(b, width), whole(b, c.getSlots());
  auto positions = llvm::map_to_vector(llvm::seq(pixels), [&](int64_t index) {
    auto position = llvm::to_vector_of<Lanes>(moveAlongRow(pixel, index));
    position.push_back(part.getConsecutive(channel));
    return position;
  });
  auto collect = [&](function_ref<Lanes(ArrayRef<Lanes>)> evaluate) -> Lanes {
    return toSlots(
        part.materializeAll(llvm::map_to_vector(positions, evaluate)));
  };
  auto load = [&](const Operand &operand) -> Lanes {
    if (operand.table)
      return whole.load({operand.table, b.loops(2)},
                        {block, whole.getConsecutive(b.index(0))});
    if (!moves(operand.access, c.columnDim) &&
        !moves(operand.access, c.getRowDim()))
      return part.load(operand.access, positions.front());
    return collect(
        [&](ArrayRef<Lanes> at) { return part.load(operand.access, at); });
  };

  Value value = c.splitsWeights() ? sumSplitBlock(pixel, block, channel)
                                  : sumBlock(pixel, block, channel);
  value = b.add(value, whole.materialize(load(initial)));
  auto inputs = llvm::map_to_vector(epilogueInputs, load);
  SmallVector<Lanes> jointPosition;
  if (c.epilogue.takesPosition())
    for (unsigned dim : llvm::seq(c.columnDim + 1))
      jointPosition.push_back(
          collect([&](ArrayRef<Lanes> at) { return at[dim]; }));
  value = whole.materialize(
      applyEpilogue(whole, c.epilogue, value, inputs, jointPosition));
  SmallVector<int64_t> order(c.getSlots());
  for (int64_t slot : llvm::seq(c.getSlots()))
    order[c.getByte(slot)] = slot;
  for (auto [index, position] : llvm::enumerate(positions))
    part.store(b.createOrFold<vector::ShuffleOp>(
                   value, value, ArrayRef(order).slice(index * width, width)),
               output, position);
}

void DepthwiseEmitter::emitRow(ArrayRef<Value> row, Value firstBlock,
                               int64_t blockCount) {
  Value length = sizes[c.getRowDim()];
  b.loop(b.index(0), length, pixels, [&](Value column) {
    // The last pixels overlap those before, if need be.
    if (getConstantIntValue(length).value_or(0) % pixels != 0)
      column = b.min(column, b.add(length, -pixels));
    Sizes pixel(row);
    pixel.push_back(column);
    pixel.resize(c.columnDim, b.index(0));
    Sizes first = locateTap(pixel, 0, b.index(0));
    Sizes last =
        locateTap(moveAlongRow(pixel, pixels - 1), taps - 1, b.index(0));
    Value isWhole;
    if (pixels > 1 && !getConstantIntValue(length))
      isWhole = b.lessEqual(b.add(column, pixels), length);
    auto emitBlocks = [&] {
      b.loop(b.index(0), b.index(blockCount), 1,
             [&](Value block) { emitBlock(pixel, b.add(firstBlock, block)); });
    };
    input.forWindow(first, last, emitBlocks, isWhole);
  });
}

void DepthwiseEmitter::emit(const PackedOperands &operands, Value buffer) {
  weights = b.flatten(operands.weights);
  initial = makeOperand(c.mergeGroups(b, operands.terms[0][0]));
  for (const Access &access : c.epilogue.inputs)
    epilogueInputs.push_back(makeOperand(c.mergeGroups(b, access)));
  output = c.mergeGroups(b, {buffer, b.loops(c.columnDim + 1)});

  // A task is a row of pixels.
  unsigned rowDim = c.getRowDim();
  Value rowLength = sizes[rowDim];
  int64_t cycles =
      estimateSize(rowLength) * c.estimateOps(pixels) / Depthwise::kOpsPerCycle;
  int64_t together = c.hasLargeWeights ? 1 : blocks;
  emitTasks(b, ArrayRef(sizes).take_front(rowDim), c.getName(pixels), cycles,
            [&](ArrayRef<Value> row) {
              b.loop(b.index(0), b.index(blocks), together,
                     [&](Value first) { emitRow(row, first, together); });
            });
}

void qops::emitDepthwiseKernel(TensorBuilder &b, const Depthwise &c,
                               int64_t pixels, const PackedOperands &operands,
                               Value output) {
  DepthwiseEmitter(b, c, pixels, operands).emit(operands, output);
}
