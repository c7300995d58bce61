//===- LongFloatSums.cpp - Adding floats block by block -------------------===//
//
// The blocks are independent, so they become a parallel loop, which threads
// share. A second op adds up their sums in `f64`.
//
//===----------------------------------------------------------------------===//

#include "LongFloatSums.h"

#include "LoopForms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/IR/FloatSums.h"

using namespace mlir;
using namespace mlir::qops;

int64_t qops::getBlockTerms(linalg::GenericOp op) {
  bool isFused = isa<math::FmaOp>(FloatSum::of(op, 0)->combiner);
  return isFused || isInterleaved(op) ? kBlockTerms : kPlainBlockTerms;
}

/// Inside a map: `total`, plus the sum of each block at the map's position.
/// `blocks` has the result's dimensions, after one for the blocks.
static Value addBlockSums(TensorBuilder &b, Value total, Value blocks,
                          Value count) {
  SmallVector<Value> position(1);
  for (int64_t dim :
       llvm::seq(cast<ShapedType>(blocks.getType()).getRank() - 1))
    position.push_back(b.position(dim));
  return b.loop(b.index(0), count, 1, total,
                [&](Value block, ValueRange carried) -> SmallVector<Value> {
                  position.front() = block;
                  Value sum = b.extract(blocks, position);
                  return {b.add(carried[0], b.convert(sum, b.getF64Type()))};
                })[0];
}

/// The body of `op` on other operands.
static Value repeat(TensorBuilder &b, linalg::GenericOp op,
                    ArrayRef<Access> inputs, const Access &initial) {
  return b.reduce(inputs, initial, [&](ValueRange v) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), v);
    mapping.map(op.getRegionOutputArgs().front(), v.back());
    for (Operation &nested : op.getBody()->without_terminator())
      b.clone(nested, mapping);
    return mapping.lookup(op.getBody()->getTerminator()->getOperand(0));
  });
}

/// The part of `access` that loop `dim` reaches in `count` steps from `begin`.
static Access sliceLoop(TensorBuilder &b, const Access &access, unsigned dim,
                        Value begin, Value count) {
  if (!moves(access, dim))
    return access;
  SmallVector<OpFoldResult> sizes = getAsOpFoldResult(b.sizes(access.value));
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  for (auto [position, index] : llvm::enumerate(access.indices))
    if (index.isFunctionOfDim(dim)) {
      offsets[position] = getAsOpFoldResult(begin);
      sizes[position] = getAsOpFoldResult(count);
    }
  return {
      tensor::ExtractSliceOp::create(b, access.value, offsets, sizes, strides),
      access.indices};
}

Value qops::addInterleavedBlocks(TensorBuilder &b, linalg::GenericOp op) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  unsigned dim = dims.front();
  SmallVector<Access> inputs = getAccesses(op);
  Access initial = inputs.pop_back_val();
  Sizes sizes = b.sizes(initial.value);
  Value length = getLoopSizes(b, op)[dim], zero = b.f32(0);
  Value count = b.div(length, kBlockTerms), whole = b.mul(count, kBlockTerms);

  // The loop now counts blocks, and a new one runs through each.
  Indices loops = b.loops(op.getNumLoops());
  AffineExpr block = loops[dim], inner = b.getAffineDimExpr(loops.size());
  loops[dim] = block * kBlockTerms + inner;
  auto blocked = llvm::map_to_vector(
      inputs, [&](const Access &input) { return replaceLoops(input, loops); });
  blocked.push_back({b.empty(b.index(kBlockTerms), b.getI8Type()), {inner}});
  Sizes blockSizes = {count};
  Indices blockIndices = {block};
  blockSizes.append(sizes);
  blockIndices.append(initial.indices);
  Value blocks =
      repeat(b, op, blocked, {b.fill(blockSizes, zero), blockIndices});

  Value rest = b.sub(length, whole), last = zero;
  if (!isZeroInteger(rest))
    last = repeat(b, op,
                  llvm::map_to_vector(inputs,
                                      [&](const Access &input) {
                                        return sliceLoop(b, input, dim, whole,
                                                         rest);
                                      }),
                  {b.fill(sizes, zero), initial.indices});
  Type f64 = b.getF64Type();
  return b.map(sizes, b.getF32Type(), {b.each(initial.value), b.each(last)},
               [&](ValueRange v) {
                 Value total =
                     addBlockSums(b, b.convert(v[0], f64), blocks, count);
                 return b.toF32(b.add(total, b.convert(v[1], f64)));
               });
}

/// `sum`, an `f64`, plus the terms of `op` in its last reduction loops, from
/// `begins` to `ends`.
static Value addInF64(TensorBuilder &b, linalg::GenericOp op,
                      SmallVector<Value> position, ArrayRef<Value> begins,
                      ArrayRef<Value> ends, Value sum) {
  if (begins.empty()) {
    // One iteration from -0 gives just its term.
    Value term = emitReductionLoops(b, op, position, {}, {}, b.f32(-0.0F))[0];
    return b.add(sum, b.convert(term, sum.getType()));
  }
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  return b.loop(begins.front(), ends.front(), 1, sum,
                [&](Value step, ValueRange carried) -> SmallVector<Value> {
                  position[dims[dims.size() - begins.size()]] = step;
                  return {addInF64(b, op, position, begins.drop_front(),
                                   ends.drop_front(), carried[0])};
                })[0];
}

Value qops::addChainedBlocks(TensorBuilder &b, linalg::GenericOp op,
                             Value initial) {
  SmallVector<unsigned> dims;
  op.getReductionDims(dims);
  Sizes lengths = pick(getLoopSizes(b, op), dims);
  Sizes steps(dims.size()), counts(dims.size());
  Value room = b.index(getBlockTerms(op));
  for (size_t i : llvm::reverse(llvm::seq(dims.size()))) {
    steps[i] = b.min(lengths[i], room);
    room = b.div(room, steps[i]);
    counts[i] = b.add(b.div(b.add(lengths[i], -1), steps[i]), 1);
  }

  Value count = b.product(counts);
  Sizes sizes = b.sizes(initial), blockSizes = {count};
  blockSizes.append(sizes);
  Access start = {initial, b.loops(static_cast<int64_t>(blockSizes.size()))};
  start.indices.erase(start.indices.begin());
  Indices resultIndices = getAccesses(op).back().indices;
  Value blocks = b.map(blockSizes, b.getF64Type(), start, [&](ValueRange v) {
    SmallVector<Value> position(op.getNumLoops());
    for (auto [i, index] : llvm::enumerate(resultIndices))
      if (auto dim = dyn_cast<AffineDimExpr>(index))
        position[dim.getPosition()] = b.position(static_cast<int64_t>(i) + 1);
    Value block = b.position(0);
    Sizes begins = b.delinearize(block, counts), ends;
    for (auto [begin, step, length] : llvm::zip(begins, steps, lengths)) {
      begin = b.mul(begin, step);
      ends.push_back(b.min(b.add(begin, step), length));
    }
    auto addInF32 = [&](Value first) {
      return b.convert(
          emitReductionLoops(b, op, position, begins, ends, first)[0],
          b.getF64Type());
    };
    Value isFirst = b.equal(block, b.index(0));
    if (getBlockTerms(op) != kPlainBlockTerms)
      return addInF32(b.select(isFirst, v[0], b.f32(0)));
    return b.branch(
        isFirst, [&] { return addInF32(v[0]); },
        [&] {
          return addInF64(b, op, position, begins, ends,
                          b.constant(b.getF64Type(), 0));
        });
  });
  return b.map(sizes, b.getF32Type(), {}, [&](ValueRange) {
    return b.toF32(
        addBlockSums(b, b.constant(b.getF64Type(), -0.0), blocks, count));
  });
}
