//===- BlockWords.cpp - Writing and reading blocked weights ---------------===//

#include "BlockWords.h"

#include "qops/Dialect/IR/AdoptedConstants.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

/// A constant of `shape`, whose last dimension is the width of a panel.
/// `finish` may change its bytes.
static Value packConstant(TensorBuilder &b, const ConstantData &data,
                          int64_t columns, ArrayRef<int64_t> shape,
                          Type element,
                          function_ref<void(MutableArrayRef<char>)> finish) {
  auto type = RankedTensorType::get(shape, element);
  int64_t length = ShapedType::getNumElements(shape.drop_front().drop_back());
  return arith::ConstantOp::create(
      b, buildConstantAttr(type, "blocks", [&](MutableArrayRef<char> bytes) {
        transposeIntoPanels(
            {data.getBytes().data(), columns, length, getStorageBytes(element)},
            shape.back(), bytes.data());
        if (finish)
          finish(bytes);
      }));
}

/// A tensor of `shape` in which each element is `read` for its column. Spare
/// columns repeat the last one.
static Value mapPanels(TensorBuilder &b, int64_t columns,
                       ArrayRef<int64_t> shape, Type element,
                       function_ref<Value(Value column)> read) {
  auto sizes =
      llvm::map_to_vector(shape, [&](int64_t size) { return b.index(size); });
  Value packed = b.map(sizes, element, {}, [&](ValueRange) {
    Value column = b.add(b.mul(b.position(0), shape.back()),
                         b.position(static_cast<int64_t>(shape.size()) - 1));
    return read(b.min(column, b.index(columns - 1)));
  });
  packed.getDefiningOp()->setDiscardableAttr(kInBoundsAttrName,
                                             b.getUnitAttr());
  return packed;
}

Value qops::packColumns(TensorBuilder &b, Value matrix, int64_t width) {
  auto type = cast<RankedTensorType>(matrix.getType());
  int64_t columns = type.getDimSize(0);
  int64_t shape[] = {llvm::divideCeilSigned(columns, width), type.getDimSize(1),
                     width};
  if (std::optional<ConstantData> data = ConstantData::of(matrix))
    return packConstant(b, *data, columns, shape, type.getElementType(), {});
  return mapPanels(b, columns, shape, type.getElementType(), [&](Value column) {
    return b.extract(matrix, {column, b.position(1)});
  });
}

/// The word in `order` of the four bytes of `column` from `first`.
static Value readWord(TensorBuilder &b, qkernel::BlockContractOp op,
                      Value column, Value first, WordOrder order) {
  Value word = b.i32(0), byte;
  for (int64_t code : llvm::seq(order.countCodes())) {
    int64_t bit = code * order.bits;
    if (bit % 8 == 0)
      byte =
          b.convert(b.extract(op.getWeights(), {column, b.add(first, bit / 8)}),
                    b.getI32Type(), /*isSigned=*/false);
    Value field = takeField(b, byte, {order.bits, 1}, bit % 8 / order.bits);
    word = b.either(word, b.createOrFold<arith::ShLIOp>(
                              field, b.i32(order.getShift(code))));
  }
  uint32_t signs = op.getFormat().isSigned() ? order.getSignBits() : 0;
  return b.createOrFold<arith::XOrIOp>(word,
                                       b.i32(static_cast<int32_t>(signs)));
}

Value qops::packWords(TensorBuilder &b, qkernel::BlockContractOp op,
                      int64_t width, WordOrder order) {
  int64_t columns = op.getColumns(), words = op.getBlock() / order.countCodes();
  int64_t shape[] = {llvm::divideCeilSigned(columns, width), op.getBlocks(),
                     words, width};
  if (std::optional<ConstantData> data = ConstantData::of(op.getWeights()))
    return packConstant(b, *data, columns, shape, b.getI32Type(),
                        [&](MutableArrayRef<char> bytes) {
                          reorderWords(bytes.data(), bytes.size() / 4, order,
                                       op.getFormat().isSigned());
                        });
  return mapPanels(b, columns, shape, b.getI32Type(), [&](Value column) {
    Value word = b.add(b.mul(b.position(1), words), b.position(2));
    return readWord(b, op, column, b.mul(word, 4), order);
  });
}

WordOrder qops::getWordOrder(qkernel::BlockContractOp op) {
  return {op.getBits(), op.getLayoutAttr().getSizes()[1]};
}

Value qops::getZeroCodes(ScalarBuilder &b, qkernel::BlockContractOp op,
                         Value zeroPoints) {
  Value codes = b.convert(zeroPoints, b.getI32Type(), /*isSigned=*/false);
  if (op.getFormat().isSigned())
    codes = b.add(codes, getMiddleCode(op));
  return takeField(b, codes, {op.getBits(), /*depth=*/1}, /*field=*/0);
}

Value qops::takeField(ScalarBuilder &b, Value words, WordOrder order,
                      int64_t field) {
  uint32_t mask = 0;
  for (int64_t element : llvm::seq(order.depth))
    mask |= ((1U << order.bits) - 1) << order.getShift(element);
  Value shifted =
      b.createOrFold<arith::ShRUIOp>(words, b.like(words, field * order.bits));
  return b.both(shifted, b.like(words, static_cast<int32_t>(mask)));
}

Value qops::centerAsFloat(ScalarBuilder &b, Value codes, Value zeros) {
  // The bits of 2^23, in whose fraction a small integer counts in ones.
  constexpr int64_t kExponent = 0x4B000000, kValue = 1 << 23;
  Value bias = b.toF32(b.add(zeros, kValue));
  return b.sub(
      arith::BitcastOp::create(b, bias.getType(),
                               b.either(codes, b.like(codes, kExponent))),
      bias);
}
