//===- AttentionOps.cpp - Lowering attention ------------------------------===//
//
// After its checks, an attention becomes a `qkernel.attention`, or linalg ops
// that follow its formula step by step. Those share their first five loops:
//
//   sample, head of the keys, head within its group, query, block of keys
//
//===----------------------------------------------------------------------===//

#include "SizedOperands.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Dialect/IR/Attention.h"
#include "qops/Dialect/Kernel/Ops.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// An attention whose operands are lowered, and checked against these sizes.
struct CheckedAttention : Attention {
  Value batch, queryCount, keyCount;
};
} // namespace

static void requireLengths(OpLowering &b, Value lengths, Value keyCount) {
  b.requireAll(
      lengths,
      [&](ValueRange v) {
        return b.isWithin(b.toIndex(v[0]), b.add(keyCount, 1));
      },
      "length {0} is outside 0 to the {1} keys", keyCount);
}

static CheckedAttention checkAttention(OpLowering &b, AttentionOp op) {
  CheckedAttention a{Attention::of(op, op.getResult()), {}, {}, {}};
  auto getSize = [&](Value value, int64_t dim) {
    return b.size(b.getParts(value).front(), dim);
  };
  a.batch = getSize(a.queries.value, 0);
  a.queryCount = getSize(a.queries.value, a.queries.getPositionAxis());
  a.keyCount = getSize(a.keys.value, a.keys.getPositionAxis());
  auto fit = [&](StringRef name, Value &value, ArrayRef<Value> sizes,
                 size_t stretching = 0) {
    if (value)
      value = readWithSizes(b, name, value, sizes, stretching);
  };
  auto fitHeads = [&](StringRef name, StringRef scalesName, Heads &x,
                      Value length) {
    Sizes sizes = x.arrange(a.batch, b.index(x.getCount()), length,
                            b.index(x.getWidth()));
    fit(name, x.value, sizes);
    fit(scalesName, x.scales, sizes, 4);
  };
  fitHeads("queries", "", a.queries, a.queryCount);
  fitHeads("keys", "key_scales", a.keys, a.keyCount);
  fitHeads("values", "value_scales", a.values, a.keyCount);
  Value heads = b.index(a.queries.getCount());
  fit("mask", a.mask, {a.batch, heads, a.queryCount, a.keyCount}, 4);
  fit("lengths", a.lengths, a.batch);
  fit("offsets", a.offsets, a.batch);
  fit("sinks", a.sinks, heads);
  if (a.lengths)
    requireLengths(b, a.lengths, a.keyCount);
  return a;
}

static Sizes getAttentionSizes(OpLowering &b, const CheckedAttention &a) {
  return a.result.arrange(a.batch, b.index(a.result.getCount()), a.queryCount,
                          b.index(a.result.getWidth()));
}

/// What an element of the mask adds to its score.
static Value getPenalty(OpLowering &b, Value element) {
  return element.getType().isInteger()
             ? b.select(element, b.f32(0), b.f32(-INFINITY))
             : b.toF32(element);
}

/// `mask` with an `f32` for each key.
static Value spreadMask(OpLowering &b, Value mask, Value keyCount) {
  Access each = b.each(mask);
  Sizes sizes = b.sizes(mask);
  if (isOneInteger(sizes.back()) && !isOneInteger(keyCount)) {
    sizes.back() = keyCount;
    each.indices.back() = b.getAffineConstantExpr(0);
  } else if (getElementTypeOrSelf(mask).isF32()) {
    return mask;
  }
  return b.map(sizes, b.getF32Type(), each,
               [&](ValueRange v) { return getPenalty(b, v[0]); });
}

static Value emitKernelAttention(OpLowering &b, AttentionOp op,
                                 const CheckedAttention &a) {
  return qkernel::AttentionOp::create(
             b, op.getType().clone(getStaticShape(getAttentionSizes(b, a))),
             a.queries.value, a.keys.value, a.values.value,
             a.mask ? spreadMask(b, a.mask, a.keyCount) : Value(), a.lengths,
             a.offsets, a.sinks, a.keys.scales, a.values.scales,
             /*output=*/Value(), op.getScaleAttr(), op.getCausalAttr(),
             op.getWindowAttr(), op.getSoftcapAttr(), op.getHeadAxesAttr(),
             qkernel::AttentionTileAttr())
      .getResult();
}

//===----------------------------------------------------------------------===//
// As linalg
//===----------------------------------------------------------------------===//

static Value extractReal(OpLowering &b, const Heads &x, Value sample,
                         Value head, Value position, Value feature) {
  Sizes index = x.arrange(sample, head, position, feature);
  Value real = b.toF32(b.extract(x.value, index));
  return x.scales ? b.mul(real, extractBroadcast(b, x.scales, index)) : real;
}

/// The keys or the values as `[B, G, blocks, 64, width]`. The last one repeats
/// to fill its block.
static Value cutIntoKeyBlocks(OpLowering &b, const CheckedAttention &a,
                              const Heads &x) {
  Sizes sizes = {a.batch, b.index(x.getCount()),
                 b.ceilDiv(a.keyCount, kKeyBlock), b.index(kKeyBlock),
                 b.index(x.getWidth())};
  return b.map(sizes, b.getF32Type(), {}, [&](ValueRange) {
    Value key = b.add(b.mul(b.position(2), kKeyBlock), b.position(3));
    return extractReal(b, x, b.position(0), b.position(1),
                       b.min(key, b.add(a.keyCount, -1)), b.position(4));
  });
}

/// The head of the queries, in a body with the shared loops.
static Value getQueryHead(OpLowering &b, const Attention &a) {
  return b.add(b.mul(b.position(1), a.getGroupSize()), b.position(2));
}

/// The score of `dot`, in a body whose sixth loop runs through a block.
static Value emitScore(OpLowering &b, const CheckedAttention &a, Value dot) {
  Value sample = b.position(0), query = b.position(3);
  Value key = b.add(b.mul(b.position(4), kKeyBlock), b.position(5));
  auto readOr = [&](Value numbers, Value otherwise) {
    return numbers ? b.toIndex(b.extract(numbers, sample)) : otherwise;
  };
  Value length = readOr(a.lengths, a.keyCount), isSeen = b.less(key, length);
  if (a.isCausal) {
    Value offset = readOr(a.offsets, b.sub(length, a.queryCount));
    isSeen = b.both(isSeen, b.lessEqual(b.sub(key, query), offset));
    if (a.window)
      isSeen =
          b.both(isSeen, b.less(offset, b.add(b.sub(key, query), *a.window)));
  }
  Value score = b.mul(dot, b.f32(a.scale)), hidden = b.f32(-INFINITY);
  if (a.softcap) {
    Value cap = b.f32(*a.softcap);
    score = b.mul(cap, math::TanhOp::create(b, b.div(score, cap)));
  }
  if (a.mask) {
    Value penalty =
        getPenalty(b, extractBroadcast(b, a.mask,
                                       {sample, getQueryHead(b, a), query,
                                        b.min(key, b.add(a.keyCount, -1))}));
    score = b.select(b.equal(penalty, hidden), hidden, b.add(score, penalty));
  }
  return b.select(isSeen, score, hidden);
}

/// `sum + weight * x`, where a weight of 0 ignores even a NaN.
static Value addWeighted(OpLowering &b, Value weight, Value x, Value sum) {
  Value zero = b.f32(0);
  return math::FmaOp::create(b, weight,
                             b.select(b.equal(weight, zero), zero, x), sum);
}

static Value getKeyWeight(OpLowering &b, Value score, Value largest) {
  return math::ExpOp::create(b, b.sub(score, largest));
}

/// Merges the `mb`, `lb` and `ob` of `blocks`, and gives `m`, `l` and `o`. Each
/// has `sizes`, which end in the features.
static SmallVector<Value> mergeKeyBlocks(OpLowering &b, const Attention &a,
                                         ArrayRef<Value> blocks,
                                         ArrayRef<Value> sizes) {
  Value lowest = b.f32(-FLT_MAX), zeros = b.fill(sizes, b.f32(0));
  Value largest = b.fill(sizes, lowest), total = zeros;
  if (a.sinks) {
    auto getSink = [&] { return b.extract(a.sinks, getQueryHead(b, a)); };
    largest = b.map(sizes, b.getF32Type(), {}, [&](ValueRange) -> Value {
      return arith::MaxNumFOp::create(b, getSink(), lowest);
    });
    total = b.map(sizes, b.getF32Type(), b.each(largest), [&](ValueRange v) {
      return getKeyWeight(b, getSink(), v[0]);
    });
  }
  Indices d = b.loops(6), each = b.loops(5);
  Indices block = {d[0], d[1], d[2], d[3], d[5]}, feature = block;
  feature.push_back(d[4]);
  return b.generic(
      {{blocks[0], block}, {blocks[1], block}, {blocks[2], feature}},
      {{largest, each}, {total, each}, {zeros, each}},
      [&](ValueRange v) -> SmallVector<Value> {
        Value next = arith::MaxNumFOp::create(b, v[3], v[0]);
        Value kept = getKeyWeight(b, v[3], next),
              added = getKeyWeight(b, v[0], next);
        return {next, math::FmaOp::create(b, added, v[1], b.mul(kept, v[4])),
                addWeighted(b, added, v[2], b.mul(kept, v[5]))};
      });
}

static Value emitLinalgAttention(OpLowering &b, const CheckedAttention &a) {
  Type f32 = b.getF32Type();
  Value zero = b.f32(0), group = b.index(a.getGroupSize());
  Sizes rows = {a.batch, b.index(a.keys.getCount()), group, a.queryCount};
  Value blocks = b.ceilDiv(a.keyCount, kKeyBlock);
  auto perRow = [&](ArrayRef<Value> inner) {
    Sizes sizes = rows;
    llvm::append_range(sizes, inner);
    return sizes;
  };
  auto startSums = [&](ArrayRef<Value> inner, Value initial) {
    return b.each(b.fill(perRow(inner), initial));
  };
  Value keys = b.index(kKeyBlock), width = b.index(a.values.getWidth());
  Indices d = b.loops(7);

  Value queries =
      b.map(perRow(b.index(a.queries.getWidth())), f32, {}, [&](ValueRange) {
        return extractReal(b, a.queries, b.position(0), getQueryHead(b, a),
                           b.position(3), b.position(4));
      });
  Value dots = b.reduce(
      {{queries, {d[0], d[1], d[2], d[3], d[6]}},
       {cutIntoKeyBlocks(b, a, a.keys), {d[0], d[1], d[4], d[5], d[6]}}},
      startSums({blocks, keys}, zero), [&](ValueRange v) -> Value {
        return math::FmaOp::create(b, v[0], v[1], v[2]);
      });
  Value scores = b.map(perRow({blocks, keys}), f32, b.each(dots),
                       [&](ValueRange v) { return emitScore(b, a, v[0]); });
  Value largest = b.reduce(b.each(scores), startSums(blocks, b.f32(-FLT_MAX)),
                           [&](ValueRange v) -> Value {
                             return arith::MaxNumFOp::create(b, v[1], v[0]);
                           });
  Value weights =
      b.map(perRow({blocks, keys}), f32, {b.each(scores), b.each(largest)},
            [&](ValueRange v) { return getKeyWeight(b, v[0], v[1]); });
  // A plain sum along rows would be interleaved.
  Value total = b.reduce(b.each(weights), startSums(blocks, zero),
                         [&](ValueRange v) -> Value {
                           return math::FmaOp::create(b, v[0], b.f32(1), v[1]);
                         });
  Value weighted = b.reduce(
      {{weights, {d[0], d[1], d[2], d[3], d[4], d[6]}},
       {cutIntoKeyBlocks(b, a, a.values), {d[0], d[1], d[4], d[6], d[5]}}},
      startSums({blocks, width}, zero),
      [&](ValueRange v) { return addWeighted(b, v[0], v[1], v[2]); });
  SmallVector<Value> merged =
      mergeKeyBlocks(b, a, {largest, total, weighted}, perRow(width));

  Type element = a.result.getType().getElementType();
  return b.map(getAttentionSizes(b, a), element, {}, [&](ValueRange) {
    Value head = b.position(a.result.headAxis);
    Sizes index = {b.position(0), b.div(head, group), b.rem(head, group),
                   b.position(a.result.getPositionAxis()), b.position(3)};
    Value divisor = b.extract(merged[1], index);
    Value y = b.div(b.add(b.extract(merged[2], index), zero), divisor);
    return b.convert(b.select(b.equal(divisor, zero), zero, y), element);
  });
}

/// Zeros, but for a head whose sink makes the divisor NaN.
static Value emitWithoutKeys(OpLowering &b, const CheckedAttention &a) {
  Type element = a.result.getType().getElementType();
  return b.map(getAttentionSizes(b, a), element, {}, [&](ValueRange) {
    Value zero = b.constant(element, 0);
    if (!a.sinks)
      return zero;
    Value sink = b.extract(a.sinks, b.position(a.result.headAxis));
    return b.select(b.less(sink, b.f32(INFINITY)), zero,
                    b.constant(element, NAN));
  });
}

static Parts lowerAttention(OpLowering &b, AttentionOp op) {
  CheckedAttention a = checkAttention(b, op);
  if (llvm::any_of(ArrayRef{a.batch, a.queryCount, a.keyCount},
                   [](Value size) { return isZeroInteger(size); }))
    return {emitWithoutKeys(b, a)};
  return {b.keepsKernelOps() ? emitKernelAttention(b, op, a)
                             : emitLinalgAttention(b, a)};
}

void qops::addAttentionLowerings(LoweringPatterns &patterns) {
  patterns.add<AttentionOp>(lowerAttention);
}
