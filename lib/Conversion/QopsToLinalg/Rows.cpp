//===- Rows.cpp - The row-wise formats ------------------------------------===//

#include "Rows.h"

#include "Output.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::qops;

/// The type in which a row's scale and bias are stored.
static FloatType getParameterType(Builder &b, RowwiseType type) {
  return type.getBits() == 8 ? b.getF32Type() : b.getF16Type();
}

RowReader::RowReader(OpLowering &b, Value value)
    : b(b), type(dyn_cast<RowwiseType>(getElementTypeOrSelf(value))),
      parts(b.getParts(value)), sizes(b.sizes(parts[0])) {
  if (!type)
    return;
  if (type.isFused()) {
    b.require(b.lessEqual(b.index(type.getTrailerBytes()), sizes.back()),
              "row dimension is {0} bytes, too few to hold a scale and a bias",
              sizes.back());
  } else {
    Sizes parameterSizes = b.sizes(parts[1]);
    for (size_t dim : llvm::seq(sizes.size() - 1))
      parameterSizes[dim] = sizes[dim] =
          b.unify(sizes[dim], parameterSizes[dim],
                  "rows and their parameters disagree in dimension " +
                      Twine(dim) + ": {0} and {1}");
    parts = {b.refine(parts[0], sizes), b.refine(parts[1], parameterSizes)};
  }
  codeBytes = b.add(sizes.back(), -type.getTrailerBytes());
  sizes.back() = b.mul(codeBytes, type.getCodesPerByte());
}

Value RowReader::readPart(size_t part, ValueRange row, Value column) {
  SmallVector<Value> indices(row);
  indices.push_back(column);
  return b.extract(parts[part], indices);
}

/// Puts a little-endian word together; LLVM makes one load of it again.
Value RowReader::readTrailerWord(ValueRange row, int64_t offset) {
  Value word = b.i32(0);
  for (int64_t i : llvm::seq(4)) {
    Value byte = readPart(0, row, b.add(codeBytes, offset + i));
    Value wide = b.convert(byte, b.getI32Type(), /*isSigned=*/false);
    word = b.either(b.createOrFold<arith::ShLIOp>(wide, b.i32(8 * i)), word);
  }
  return word;
}

std::pair<Value, Value> RowReader::readParameters(ValueRange row) {
  if (!type)
    return {};
  if (!type.isFused())
    return {readPart(1, row, b.index(0)), readPart(1, row, b.index(1))};
  FloatType stored = getParameterType(b, type);
  auto decode = [&](Value word) {
    Value bits = b.convert(word, b.getIntegerType(stored.getWidth()));
    return b.toF32(arith::BitcastOp::create(b, stored, bits));
  };
  Value first = readTrailerWord(row, 0);
  Value second = stored.isF32() ? readTrailerWord(row, 4)
                                : arith::ShRUIOp::create(b, first, b.i32(16));
  return {decode(first), decode(second)};
}

Value RowReader::getShift(Value column) {
  Value slot = b.rem(column, b.index(type.getCodesPerByte()));
  return b.convert(b.mul(slot, type.getBits()), b.getI32Type());
}

Value RowReader::readByte(ValueRange row, Value column) {
  Value byte = readPart(0, row, b.div(column, type.getCodesPerByte()));
  return b.convert(byte, b.getI32Type(), /*isSigned=*/false);
}

Value RowReader::readCode(ValueRange row, Value column) {
  if (!type)
    return b.toF32(readPart(0, row, column));
  Value code = readByte(row, column);
  if (type.getBits() < 8) {
    code = arith::ShRUIOp::create(b, code, getShift(column));
    code = b.both(code, b.i32((1 << type.getBits()) - 1));
  }
  return b.toF32(code);
}

Value RowReader::read(ValueRange row, Value column) {
  Value code = readCode(row, column);
  if (!type)
    return code;
  auto [scale, bias] = readParameters(row);
  return type.isFused() ? math::FmaOp::create(b, code, scale, bias)
                        : b.add(b.mul(code, scale), bias);
}

namespace {
/// One tensor of each, with an element for every row.
struct RowParameters {
  Value scale, bias, inverse;
};
} // namespace

static RowParameters chooseRowParameters(OpLowering &b, Value tensor,
                                         RowwiseType type) {
  Sizes rows = b.sizes(tensor);
  Value width = rows.pop_back_val();
  Access lowest = b.each(b.fill(rows, b.f32(INFINITY)));
  Access highest = b.each(b.fill(rows, b.f32(-INFINITY)));
  SmallVector<Value> range =
      b.generic(b.each(tensor), {lowest, highest}, [&](ValueRange v) {
        return SmallVector<Value>{b.min(v[1], v[0]), b.max(v[2], v[0])};
      });

  auto choose = [&](ValueRange v) -> SmallVector<Value> {
    Value zero = b.f32(0), one = b.f32(1);
    Value isEmpty = b.equal(width, b.index(0));
    // Adding zero turns -0 into +0, whichever of them the reduction kept.
    Value low = b.select(isEmpty, zero, b.add(v[0], zero));
    Value high = b.select(isEmpty, zero, b.add(v[1], zero));
    if (type.getBits() < 8) {
      auto round = [&](Value x) {
        return b.toF32(b.convert(x, b.getF16Type()));
      };
      Value bias = round(low);
      Value scale = round(b.div(b.sub(high, bias), (1 << type.getBits()) - 1));
      scale = b.select(b.equal(scale, zero), one, scale);
      return {scale, bias, b.div(one, scale)};
    }
    Value span = b.sub(high, low);
    Value scale = b.div(span, 255);
    if (type.isFused()) {
      Value padded = b.add(span, b.f32(1e-8F));
      return {scale, low, b.div(b.f32(255), padded)};
    }
    Value isFlat = b.less(span, b.f32(1e-10F));
    return {b.select(isFlat, one, scale), low,
            b.select(isFlat, zero, b.div(one, scale))};
  };
  auto output = [&] { return b.each(b.empty(rows, b.getF32Type())); };
  SmallVector<Value> chosen = b.generic({b.each(range[0]), b.each(range[1])},
                                        {output(), output(), output()}, choose);
  return {chosen[0], chosen[1], chosen[2]};
}

static Value packRowCodes(OpLowering &b, Value tensor, RowwiseType type,
                          const RowParameters &parameters) {
  int64_t perByte = type.getCodesPerByte();
  Sizes sizes = b.sizes(tensor);
  sizes.back() = b.div(sizes.back(), perByte);
  SmallVector<Access> inputs = {b.each(parameters.bias),
                                b.each(parameters.inverse)};
  for (int64_t slot : llvm::seq(perByte)) {
    inputs.push_back(b.each(tensor));
    inputs.back().indices.back() =
        inputs.back().indices.back() * perByte + slot;
  }
  return b.map(sizes, b.getI8Type(), inputs, [&](ValueRange v) {
    Value byte = b.i32(0), zero = b.f32(0);
    Value top = b.like(zero, (1 << type.getBits()) - 1);
    for (auto [slot, x] : llvm::enumerate(v.drop_front(2))) {
      Value t = b.mul(b.sub(x, v[0]), v[1]);
      if (!type.isFused())
        t = math::RoundOp::create(b, t);
      Value code = roundClamped(b, t, zero, top);
      byte = b.either(
          b.createOrFold<arith::ShLIOp>(code, b.i32(slot * type.getBits())),
          byte);
    }
    return b.convert(byte, b.getI8Type());
  });
}

/// The scale and the bias side by side: as floats, or as their bytes if fused.
static Value packParameters(OpLowering &b, RowwiseType type,
                            const RowParameters &parameters) {
  FloatType stored = getParameterType(b, type);
  int64_t each = type.isFused() ? stored.getWidth() / 8 : 1;
  Sizes sizes = b.sizes(parameters.scale);
  sizes.push_back(b.index(2 * each));
  Type element = type.isFused() ? Type(b.getI8Type()) : stored;
  return b.map(
      sizes, element, {b.each(parameters.scale), b.each(parameters.bias)},
      [&](ValueRange v) {
        Value position = b.position(sizes.size() - 1);
        Value value = b.select(b.less(position, b.index(each)), v[0], v[1]);
        if (!type.isFused())
          return value;
        Type integer = b.getIntegerType(stored.getWidth());
        Value bits =
            arith::BitcastOp::create(b, integer, b.convert(value, stored));
        Value shift =
            b.convert(b.mul(b.rem(position, b.index(each)), 8), integer);
        return b.convert(arith::ShRUIOp::create(b, bits, shift), element);
      });
}

Parts qops::quantizeRows(OpLowering &b, Value tensor, RowwiseType type) {
  Value width = b.sizes(tensor).back();
  Value spare = b.rem(width, b.index(type.getCodesPerByte()));
  b.require(b.equal(spare, b.index(0)),
            "row dimension is {0}, which does not fill whole bytes", width);
  b.requireAll(
      tensor, [&](ValueRange v) { return b.isFinite(v[0]); },
      "row holds a value that is not finite: {0}");
  RowParameters parameters = chooseRowParameters(b, tensor, type);
  b.requireAll(
      {parameters.scale, parameters.bias},
      [&](ValueRange v) {
        Value isScaleFinite = b.isFinite(v[0]);
        return b.both(isScaleFinite, b.isFinite(v[1]));
      },
      "row's scale or bias is not finite in the stored format: {0} and {1}");

  Parts parts = {packRowCodes(b, tensor, type, parameters),
                 packParameters(b, type, parameters)};
  if (!type.isFused())
    return parts;
  int64_t lastDim = cast<ShapedType>(tensor.getType()).getRank() - 1;
  return {tensor::ConcatOp::create(b, lastDim, parts)};
}
