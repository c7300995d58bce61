//===- SharedStages.cpp - A block's tiles in shared memory ----------------===//

#include "SharedStages.h"

#include "Codegen/GPU/Launches.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

SharedStages::SharedStages(GemmView &view, const CudaChip &chip,
                           const Block &block, Value thread)
    : view(view), b(view.b), schedule(view.schedule),
      isAsync(chip.hasAsyncCopies()), firstStep(block.firstStep),
      steps(block.steps),
      buffer(getSharedBuffer(
          b, 0, schedule.getSharedBytes() / getElementBytes(view.input),
          schedule.element)),
      chunksPerLine(schedule.depthBytes / kAccessBytes),
      linesPerCopy(schedule.getThreads() / chunksPerLine),
      ownLine(b.div(thread, chunksPerLine)),
      ownChunk(b.rem(thread, b.index(chunksPerLine))) {
  for (int64_t line = 0; line < schedule.tile.rows; line += linesPerCopy)
    rows.push_back(view.getRowStep(
        view.clampRow(b.add(b.add(block.firstRow, ownLine), line)).index));
  Value depth = b.mul(b.product(view.chunkCounts), schedule.getChunk());
  for (int64_t line = 0; line < schedule.tile.columns; line += linesPerCopy) {
    Value column =
        view.clampColumn(block.getColumn(b.add(ownLine, line)), 1).index;
    columnOffsets.push_back(
        b.mul(b.add(b.mul(block.batch, view.columns), column), depth));
  }
}

/// The offset in elements. The swizzle repeats after eight lines, so
/// `extraLines` must be a multiple of eight.
Value SharedStages::getOffset(Value stage, Value line, Value chunk,
                              int64_t extraLines) {
  Value swizzle = b.rem(b.div(line, kBankRowBytes / schedule.depthBytes),
                        b.index(chunksPerLine));
  Value inStage = b.add(b.mul(line, chunksPerLine),
                        b.createOrFold<arith::XOrIOp>(chunk, swizzle));
  Value stageStart = b.mul(stage, (schedule.tile.rows + schedule.tile.columns) *
                                      chunksPerLine);
  return b.add(b.mul(b.add(inStage, stageStart), schedule.getChunk()),
               extraLines * chunksPerLine * schedule.getChunk());
}

Value SharedStages::copyChunk(Value source, Value offset, Value isReal,
                              Value fill, Value target) {
  int64_t chunk = schedule.getChunk();
  auto type = VectorType::get(chunk, schedule.element);
  llvm::Align alignment(kAccessBytes);
  auto getFilled = [&] {
    return b.createOrFold<vector::BroadcastOp>(type, fill);
  };
  if (!isAsync) {
    auto load = [&]() -> Value {
      return vector::LoadOp::create(b, type, source, offset,
                                    /*nontemporal=*/false, alignment);
    };
    inFlight.emplace_back(b.valueIf(isReal, load, getFilled()), target);
    return {};
  }

  auto copy = [&](Value realElements) -> Value {
    return nvgpu::DeviceAsyncCopyOp::create(b, buffer, target, source, offset,
                                            b.getIndexAttr(chunk), realElements,
                                            /*bypassL1=*/b.getUnitAttr());
  };
  if (matchPattern(isReal, m_One()))
    return copy({});
  // The instruction itself can fill with zeros, and then reads nothing.
  if (matchPattern(fill, m_Zero()) || matchPattern(fill, m_PosZeroFloat()))
    return copy(b.select(isReal, b.index(chunk), b.index(0)));
  auto choice = scf::IfOp::create(b, isReal, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(choice.thenBlock());
  copy({});
  b.setInsertionPointToStart(choice.elseBlock());
  vector::StoreOp::create(b, getFilled(), buffer, target, /*nontemporal=*/false,
                          alignment);
  return {};
}

void SharedStages::startCopy(Value step, Value stage) {
  Sizes counts = view.chunkCounts;
  Value chunks = b.product(counts), absolute = b.add(firstStep, step);
  Value k = b.add(b.mul(absolute, chunksPerLine), ownChunk);
  Value isReal = b.less(step, steps);
  Value covered = b.mul(steps, schedule.splits * chunksPerLine);
  if (getAsOpFoldResult(covered) != getAsOpFoldResult(chunks))
    isReal = b.both(b.isWithin(k, chunks), isReal);

  // If no line crosses from one tap to the next, the whole block is at one tap.
  Sizes position;
  std::optional<int64_t> chunksPerTap = getConstantIntValue(counts.back());
  if (chunksPerTap && *chunksPerTap % chunksPerLine == 0) {
    counts.back() = b.index(*chunksPerTap / chunksPerLine);
    position = b.delinearize(absolute, counts);
    position.back() = b.add(b.mul(position.back(), chunksPerLine), ownChunk);
  } else {
    // Avoid dividing by zero if the contiguous part of K is empty.
    counts.back() = b.max(counts.back(), b.index(1));
    position = b.delinearize(k, counts);
  }
  InputStep along = view.getChunkStep(position);

  int64_t line = 0;
  auto nextTarget = [&] {
    return getOffset(stage, ownLine, ownChunk,
                     std::exchange(line, line + linesPerCopy));
  };
  for (const InputStep &row : rows) {
    Value isInside = b.both(view.isInside(row, along), isReal),
          offset = b.add(row.offset, along.offset);
    copyChunk(view.input, offset, isInside, view.fill, nextTarget());
  }
  Value zero = b.constant(schedule.element, 0),
        inColumn = b.mul(k, schedule.getChunk());
  // A group takes in all copies so far, whatever its operands. But upstream
  // cannot parse one without any if an op with a result follows it.
  Value lastCopy;
  for (Value column : columnOffsets) {
    Value offset = b.add(column, inColumn);
    lastCopy = copyChunk(view.weights, offset, isReal, zero, nextTarget());
  }
  if (isAsync)
    group = nvgpu::DeviceAsyncCreateGroupOp::create(
        b, b.getType<nvgpu::DeviceAsyncTokenType>(), lastCopy);
}

void SharedStages::finishCopies(int64_t pending) {
  if (isAsync)
    nvgpu::DeviceAsyncWaitOp::create(b, group, b.getI32IntegerAttr(pending));
  for (auto [chunk, target] : std::exchange(inFlight, {}))
    vector::StoreOp::create(b, chunk, buffer, target, /*nontemporal=*/false,
                            llvm::Align(kAccessBytes));
  gpu::BarrierOp::create(b);
}

void SharedStages::abandonCopies() {
  if (isAsync)
    nvgpu::DeviceAsyncWaitOp::create(
        b,
        nvgpu::DeviceAsyncCreateGroupOp::create(
            b, b.getType<nvgpu::DeviceAsyncTokenType>(), ValueRange()),
        b.getI32IntegerAttr(0));
}

Value SharedStages::loadMatrices(Value stage, Value line, Value chunk,
                                 int64_t extraLines) {
  constexpr int64_t kMatrices = 4, kWordsPerChunk = 4;
  auto type = VectorType::get({kMatrices, schedule.getChunk() / kWordsPerChunk},
                              schedule.element);
  return nvgpu::LdMatrixOp::create(b, type, buffer,
                                   getOffset(stage, line, chunk, extraLines),
                                   /*transpose=*/false, kMatrices);
}

Value SharedStages::loadChunk(Value stage, Value line, Value chunk,
                              int64_t extraLines) {
  return vector::LoadOp::create(
      b, VectorType::get(schedule.getChunk(), schedule.element), buffer,
      getOffset(stage, line, chunk, extraLines), /*nontemporal=*/false,
      llvm::Align(kAccessBytes));
}
