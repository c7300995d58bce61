//===- PanelReader.cpp - The operands of a blocked product ----------------===//

#include "PanelReader.h"

#include "Codegen/CPU/Pack/PackOperands.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

/// Decoding reads each weight once, from memory, and a core's own prefetcher
/// stops at the end of each page.
constexpr int64_t kPrefetchBytes = 4096;

PanelReader::PanelReader(TensorBuilder &b, qkernel::BlockContractOp op,
                         const BlockwiseSchedule &schedule,
                         const DotInstruction &dot, Value panel, Value firstRow)
    : b(b), op(op), schedule(schedule), dot(dot), order(getWordOrder(op)),
      wordsPerBlock(op.getBlock() / order.countCodes()),
      firstBlock(b.mul(panel, op.getBlocks())),
      firstColumn(b.mul(panel, schedule.getColumns())),
      weights(getFlatView(b, op.getWeights())),
      scales(getFlatView(b, op.getScales())) {
  if (op.getZeroPoints())
    zeroPoints = getFlatView(b, op.getZeroPoints());
  // The rows of a tile then share one address register.
  auto fromFirstRow = [&](Value matrix) -> Value {
    if (!matrix)
      return {};
    Sizes sizes = b.sizes(matrix);
    return getFlatView(b, matrix, b.mul(firstRow, sizes[1]),
                       b.mul(b.sub(sizes[0], firstRow), sizes[1]));
  };
  input = fromFirstRow(op.getInput());
  inputScales = fromFirstRow(op.getInputScales());
  offsets = fromFirstRow(op.getOffsets());
  output = fromFirstRow(op.getOutput());
}

bool PanelReader::flipsSign() const {
  return dot.operands == DotOperands::S8S8 && op.getBits() == 8;
}

VectorType PanelReader::getVectorType(Type element) const {
  return VectorType::get(schedule.lanes, element);
}

/// The `line`th elements of the columns in the flat `buffer`.
Vectors PanelReader::loadColumns(Value buffer, Value line) {
  Value start = b.mul(line, schedule.getColumns());
  return llvm::map_to_vector(
      llvm::seq(schedule.vectors), [&](int64_t v) -> Value {
        return vector::LoadOp::create(
            b, getVectorType(getElementTypeOrSelf(buffer)), buffer,
            b.add(start, v * schedule.lanes));
      });
}

Value PanelReader::loadForRow(Value buffer, Value row, Value block) {
  Value scalar = memref::LoadOp::create(
      b, buffer, b.add(block, b.mul(row, op.getBlocks())));
  return vector::BroadcastOp::create(b, getVectorType(scalar.getType()),
                                     scalar);
}

void PanelReader::prefetch(Value block) {
  constexpr int64_t kMostLines = 32;
  auto fetch = [&](Value buffer, int64_t lines) {
    int64_t length = lines * schedule.getColumns(),
            line = kCacheLineBytes / getElementBytes(buffer);
    int64_t blocks = llvm::divideCeilSigned(
        kPrefetchBytes, 4 * wordsPerBlock * schedule.getColumns());
    Value start = b.mul(b.add(b.add(firstBlock, block), blocks), length);
    for (int64_t i = 0; i < std::min(length, kMostLines * line); i += line)
      memref::PrefetchOp::create(b, buffer, b.add(start, i), /*isWrite=*/false,
                                 /*localityHint=*/3, /*isDataCache=*/true);
  };

  fetch(weights, wordsPerBlock);
  fetch(scales, 1);
  if (zeroPoints)
    fetch(zeroPoints, 1);
}

Vectors PanelReader::loadWords(Value block, Value word) {
  return loadColumns(
      weights, b.add(b.mul(b.add(firstBlock, block), wordsPerBlock), word));
}

Value PanelReader::unpack(Value words, int64_t field, Value zeros) {
  Value codes = takeField(b, words, order, field);
  if (dot.operands == DotOperands::F32)
    return centerAsFloat(b, codes, zeros);
  Type element = b.getIntegerType(8 * getElementBytes(dot.operands));
  if (dot.depth == 1)
    return b.convert(codes, element);
  if (flipsSign())
    codes = arith::XOrIOp::create(
        b, codes, b.like(codes, static_cast<int32_t>(order.getSignBits())));
  return vector::BitCastOp::create(
      b, VectorType::get(schedule.lanes * dot.depth, element), codes);
}

Vectors PanelReader::loadZeros(Value block) {
  int64_t shift = flipsSign() ? -getMiddleCode(op) : 0;
  if (!zeroPoints)
    return Vectors(schedule.vectors, b.constant(getVectorType(b.getI32Type()),
                                                getMiddleCode(op) + shift));
  return llvm::map_to_vector(
      loadColumns(zeroPoints, b.add(firstBlock, block)),
      [&](Value stored) { return b.add(getZeroCodes(b, op, stored), shift); });
}

Vectors PanelReader::startSums(Value block, Value row, ArrayRef<Value> zeros) {
  if (op.hasFloatInput() || (flipsSign() && !zeroPoints)) {
    Type element = op.hasFloatInput() ? Type(b.getF32Type()) : b.getI32Type();
    return Vectors(schedule.vectors, b.constant(getVectorType(element), 0));
  }
  Value offset = loadForRow(offsets, row, block);
  return llvm::map_to_vector(zeros, [&](Value zero) {
    return zeroPoints ? b.mul(offset, zero) : offset;
  });
}

Vectors PanelReader::loadScales(Value block) {
  return llvm::map_to_vector(loadColumns(scales, b.add(firstBlock, block)),
                             [&](Value scale) { return b.toF32(scale); });
}

Vectors PanelReader::addBlock(Value block, Value row, ArrayRef<Value> sums,
                              ArrayRef<Value> columnScales,
                              ArrayRef<Value> totals) {
  Value rowScale = inputScales ? loadForRow(inputScales, row, block) : Value();
  Vectors next;
  for (auto [sum, scale, total] : llvm::zip(sums, columnScales, totals)) {
    Value factor = rowScale ? b.mul(rowScale, scale) : scale;
    next.push_back(math::FmaOp::create(b, b.toF32(sum), factor, total));
  }
  return next;
}

/// The columns of `vector` that exist; null if all do.
Value PanelReader::getMask(int64_t vector) {
  if (op.getColumns() % schedule.getColumns() == 0)
    return {};
  return vector::CreateMaskOp::create(
      b, getVectorType(b.getI1Type()),
      b.sub(b.index(op.getColumns() - vector * schedule.lanes), firstColumn));
}

Vectors PanelReader::loadInitial() {
  VectorType type = getVectorType(b.getF32Type());
  return llvm::map_to_vector(
      llvm::seq(schedule.vectors), [&](int64_t v) -> Value {
        Value zeros = b.constant(type, 0), initial = op.getInitial();
        if (!initial)
          return zeros;
        Value column = b.add(firstColumn, v * schedule.lanes);
        if (Value mask = getMask(v))
          return vector::MaskedLoadOp::create(b, type, initial, column, mask,
                                              zeros);
        return vector::LoadOp::create(b, type, initial, column);
      });
}

void PanelReader::store(Value row, ArrayRef<Value> totals) {
  Value start = b.add(firstColumn, b.mul(row, op.getColumns()));
  for (auto [v, total] : llvm::enumerate(totals)) {
    Value index = b.add(start, v * schedule.lanes);
    if (Value mask = getMask(v))
      vector::MaskedStoreOp::create(b, output, index, mask, total);
    else
      vector::StoreOp::create(b, total, output, index);
  }
}
