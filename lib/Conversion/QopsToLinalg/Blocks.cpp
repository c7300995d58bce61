//===- Blocks.cpp - Into and out of blocked types -------------------------===//
//
// The last dimension is split into blocks and their elements, so that a scale
// is the same throughout the innermost loop.
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"

#include "Output.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "qops/Builders/PackedCodes.h"

using namespace mlir;
using namespace mlir::qops;

Blocks Blocks::read(OpLowering &b, Value value) {
  auto tensor = cast<RankedTensorType>(value.getType());
  auto type = cast<BlockedType>(tensor.getElementType());
  Parts parts = b.getParts(value);
  Blocks blocks = {type, tensor.getDimSize(type.getAxis(tensor.getRank())),
                   parts[0], parts[1], parts.size() > 2 ? parts[2] : Value()};
  Sizes rows = blocks.getRowSizes(b);
  // An op that chooses the parameters makes as many as there are blocks.
  if (!value.getDefiningOp<QuantizeOp>())
    for (Value parameters : llvm::drop_begin(parts))
      for (auto [dim, size] : llvm::enumerate(rows))
        size = b.unify(size, b.size(parameters, dim),
                       "rows and their parameters disagree in dimension " +
                           Twine(dim) + ": {0} and {1}");
  blocks.refine(b, rows);
  return blocks;
}

Parts Blocks::getParts() const {
  return zeroPoints ? Parts{bytes, scales, zeroPoints} : Parts{bytes, scales};
}

Sizes Blocks::getRowSizes(OpLowering &b) const {
  Sizes sizes = b.sizes(bytes);
  sizes.pop_back();
  return sizes;
}

void Blocks::refine(OpLowering &b, ArrayRef<Value> rows) {
  for (Value *part : {&bytes, &scales, &zeroPoints}) {
    if (!*part)
      continue;
    Sizes sizes(rows);
    sizes.push_back(b.size(*part, rows.size()));
    *part = b.refine(*part, sizes);
  }
}

Value Blocks::getCode(OpLowering &b, Value byte, Value column) const {
  Value slot = b.rem(column, b.index(type.getCodesPerByte()));
  Value shift = b.convert(b.mul(slot, type.getBits()), b.getI32Type());
  return unpackCode(b, byte, shift, type.getBits(), type.getIsSigned());
}

Value Blocks::getZeroPoint(OpLowering &b, Value stored) const {
  if (!stored)
    return b.i32(type.getMiddle());
  return unpackCode(b, stored, b.i32(0), type.getBits(), type.getIsSigned());
}

/// The bits of a float's magnitude, which as integers order as the magnitudes
/// do, with NaN above infinity.
static Value getMagnitudeBits(OpLowering &b, Value x) {
  return b.both(arith::BitcastOp::create(b, b.getI32Type(), x),
                b.i32(INT32_MAX));
}

/// `rne(t)` from `low` to `high`, which are `i32`, with NaN taken as 0.
static Value roundToCode(OpLowering &b, Value t, Value low, Value high) {
  Value isNumber = arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, t, t);
  return roundClamped(b, b.select(isNumber, t, b.f32(0)), b.toF32(low),
                      b.toF32(high));
}

/// The scales, and the zero points if `type` has them, for the blocks that are
/// the last dimension of `blocks`.
static Parts chooseBlockParams(OpLowering &b, Value blocks, BlockedType type) {
  Sizes sizes = b.sizes(blocks);
  sizes.pop_back();
  // The largest magnitude; or else those of the negative and positive values.
  bool isSymmetric = type.getBits() == 8 && !type.getHasZeroPoints();
  SmallVector<Access> initial;
  for ([[maybe_unused]] int side : llvm::seq(isSymmetric ? 1 : 2))
    initial.push_back(b.each(b.fill(sizes, b.i32(0))));
  SmallVector<Value> largest = b.generic(
      b.each(blocks), initial, [&](ValueRange v) -> SmallVector<Value> {
        Value bits = getMagnitudeBits(b, v[0]), zero = b.i32(0);
        if (isSymmetric)
          return {b.max(v[1], bits)};
        Value isNegative = b.less(v[0], b.f32(0));
        return {b.max(v[1], b.select(isNegative, bits, zero)),
                b.max(v[2], b.select(isNegative, zero, bits))};
      });

  auto choose = [&](ValueRange v) -> SmallVector<Value> {
    auto asFloat = [&](Value bits) -> Value {
      return arith::BitcastOp::create(b, b.getF32Type(), bits);
    };
    Value high = asFloat(v[largest.size() - 1]), low, scale;
    Value isFinite = b.isFinite(high);
    if (!isSymmetric) {
      low = b.sub(b.f32(0), asFloat(v[0]));
      isFinite = b.both(isFinite, b.isFinite(low));
    }
    if (isSymmetric) {
      scale = b.div(high, INT8_MAX);
    } else if (type.getHasZeroPoints()) {
      Value halfHigh = b.div(high, 2);
      Value halfRange = b.sub(halfHigh, b.div(low, 2));
      scale = b.div(halfRange,
                    b.f32(static_cast<float>(type.getHalfRange()) - 0.5F));
    } else {
      Value extreme = b.select(b.less(asFloat(v[0]), high), high, low);
      scale = b.div(extreme, -type.getHalfRange());
    }
    scale =
        b.convert(b.select(isFinite, scale, b.f32(NAN)), type.getScaleType());
    if (!type.getHasZeroPoints())
      return {scale};
    Value lowest = b.like(low, type.getMin());
    Value t = b.sub(lowest, b.div(low, b.toF32(scale)));
    Value zeroPoint = roundClamped(b, b.select(b.equal(t, t), t, lowest),
                                   lowest, b.like(low, type.getMax()));
    return {scale, b.convert(zeroPoint, b.getI8Type())};
  };
  SmallVector<Access> outputs = {b.each(b.empty(sizes, type.getScaleType()))};
  if (type.getHasZeroPoints())
    outputs.push_back(b.each(b.empty(sizes, b.getI8Type())));
  return b.generic(
      llvm::map_to_vector(largest, [&](Value bits) { return b.each(bits); }),
      outputs, choose);
}

Parts qops::quantizeBlocks(OpLowering &b, Value tensor) {
  auto result = cast<RankedTensorType>(b.getOp()->getResult(0).getType());
  auto type = cast<BlockedType>(result.getElementType());
  tensor = b.refine(tensor, b.getResultSizes(b.sizes(tensor)));
  if (type.getIsTransposed())
    tensor = b.transpose(tensor, {1, 0});
  Sizes sizes = b.sizes(tensor);
  if (llvm::is_contained(getStaticShape(sizes), 0))
    return llvm::map_to_vector(getPartTypes(result), [&](Type part) {
      sizes.back() = b.index(cast<ShapedType>(part).getShape().back());
      return b.empty(sizes, getElementTypeOrSelf(part));
    });

  int64_t last = result.getRank() - 1;
  int64_t depth = result.getDimSize(type.getAxis(result.getRank()));
  int64_t count = type.countBlocks(depth);
  Sizes none(sizes.size(), b.index(0)), after = none;
  after.back() = b.index(count * type.getBlockSize() - depth);
  Value blocks = b.split(b.pad(tensor, none, after, b.f32(0)), last,
                         b.index(count), b.index(type.getBlockSize()));

  Parts parts = chooseBlockParams(b, blocks, type);
  SmallVector<Access> inputs = {b.each(blocks)};
  for (Value parameters : parts)
    inputs.push_back(b.each(parameters));
  bool skipsLowest = type.getBits() == 8 && !type.getHasZeroPoints();
  Value codes =
      b.map(b.sizes(blocks), b.getI8Type(), inputs, [&](ValueRange v) {
        Value zeroPoint =
            type.getHasZeroPoints()
                ? b.convert(v[2], b.getI32Type(), type.getIsSigned())
                : b.i32(type.getMiddle());
        Value low = b.sub(b.i32(type.getMin() + skipsLowest), zeroPoint);
        Value high = b.sub(b.i32(type.getMax()), zeroPoint);
        Value code = roundToCode(b, b.div(v[0], b.toF32(v[1])), low, high);
        return b.convert(b.add(code, zeroPoint), b.getI8Type());
      });
  parts.insert(parts.begin(),
               packCodes(b, b.merge(codes, last), type.getBits()));
  return parts;
}

Value qops::dequantizeBlocks(OpLowering &b, Value value) {
  Blocks x = Blocks::read(b, value);
  BlockedType type = x.type;
  Sizes rows = x.getRowSizes(b), sizes = rows;
  int64_t last = rows.size(), axis = type.getAxis(last + 1);
  sizes.insert(sizes.begin() + axis, b.index(x.depth));
  sizes = rows = b.getResultSizes(sizes);
  if (llvm::is_contained(getStaticShape(sizes), 0))
    return b.empty(sizes, b.getF32Type());
  rows.erase(rows.begin() + axis);
  x.refine(b, rows);

  Access bytes = b.each(x.bytes);
  bytes.indices.back() =
      bytes.indices.back() * type.getBlockBytes() +
      b.getAffineDimExpr(last + 1).floorDiv(type.getCodesPerByte());
  SmallVector<Access> inputs = {bytes, b.each(x.scales)};
  if (x.zeroPoints)
    inputs.push_back(b.each(x.zeroPoints));
  sizes = b.sizes(x.scales);
  llvm::copy(rows, sizes.begin());
  sizes.push_back(b.index(type.getBlockSize()));
  Value blocks = b.map(sizes, b.getF32Type(), inputs, [&](ValueRange v) {
    Value code = x.getCode(b, v[0], b.position(last + 1));
    Value zeroPoint = x.getZeroPoint(b, x.zeroPoints ? v[2] : Value());
    Value centered = b.toF32(b.sub(code, zeroPoint));
    return b.mul(centered, b.toF32(v[1]));
  });
  rows.push_back(b.index(x.depth));
  Value reals = b.merge(blocks, last);
  if (x.depth % type.getBlockSize() != 0)
    reals = b.slice(reals, rows);
  return type.getIsTransposed() ? b.transpose(reals, {1, 0}) : reals;
}
