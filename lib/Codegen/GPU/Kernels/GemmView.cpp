//===- GemmView.cpp - A GEMM's matrices, as its kernel sees them ----------===//

#include "GemmView.h"

#include "Codegen/GPU/Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

/// The size of an element that `cacheColumns` copies, and the elements in a gap
/// of `getCachePlace`: one access.
constexpr int64_t kCachedBytes = 4, kCacheGap = kAccessBytes / kCachedBytes;

namespace {
/// The extra indices that follow the result's own loops in a position.
enum class ExtraLoop : uint8_t { Row = 1, CachePlace };
} // namespace

static AffineExpr getExtraLoop(Builder &b, const Gemm &g, ExtraLoop loop) {
  return b.getAffineDimExpr(g.columnDim + static_cast<unsigned>(loop));
}

GemmView::GemmView(TensorBuilder &b, const Gemm &gemm,
                   const GemmSchedule &schedule, const PackedOperands &operands,
                   Value result)
    : b(b), gemm(gemm), schedule(schedule), sizes(gemm.getSizes(b)),
      chunkCounts(schedule.getChunkCounts(b, gemm, sizes)),
      batches(b.product(pick(sizes, gemm.batchDims))),
      rows(b.product(pick(sizes, gemm.rowDims))),
      columns(b.product(pick(sizes, gemm.columnDims))), result(result),
      fill(operands.halo.value ? operands.halo.value
                               : b.constant(schedule.element, 0)),
      input(operands.input.value), weights(operands.weights),
      haloBefore(operands.halo.getSizesBefore(b)),
      inputSizes(b.sizes(operands.input.value)), epilogue(gemm.epilogue),
      terms(operands.terms), inputZeroPoint(operands.inputZeroPoint),
      weightZeroPoint(operands.weightsZeroPoint),
      output{result, b.loops(gemm.columnDim + 1)} {}

void GemmView::setBatch(Value batch) {
  batchPosition = b.delinearize(batch, pick(sizes, gemm.batchDims));
}

bool GemmView::hasHalo() const {
  return llvm::any_of(haloBefore, [](Value halo) { return halo; });
}

void GemmView::enter(Value batch, Value splitOfBlock) {
  split = splitOfBlock;
  setBatch(batch);
  input = b.flatten(input);
  weights = b.flatten(weights);
  for (Access &access :
       llvm::concat<Access>(epilogue.inputs, MutableArrayRef(output)))
    mergeRows(b, access, gemm.rowDims, getExtraLoop(b, gemm, ExtraLoop::Row));
  for (size_t dim : llvm::seq(inputSizes.size()))
    inputStrides.push_back(b.product(ArrayRef(inputSizes).drop_front(dim + 1)));
}

Clamped GemmView::clamp(Value index, Value size, int64_t tile,
                        int64_t width) const {
  std::optional<int64_t> known = getConstantIntValue(size);
  if (known && *known % tile == 0)
    return {index, b.boolean(true)};
  return {b.min(index, b.add(size, -width)), b.isWithin(index, size)};
}

Clamped GemmView::clampRow(Value row) const {
  return clamp(row, rows, schedule.tile.rows, 1);
}

Clamped GemmView::clampColumn(Value column, int64_t width) const {
  return clamp(column, columns, schedule.tile.columns, width);
}

/// Whether `index` is known to stay within 32 bits, in all the loops.
static bool fitsInt32(const Gemm &g, AffineExpr index) {
  SaturatedInteger end = SaturatedInteger::wrap(0);
  for (auto [dim, size] : llvm::enumerate(g.loopSizes))
    if (index.isFunctionOfDim(dim))
      end =
          end + SaturatedInteger::wrap(size) *
                    SaturatedInteger::wrap(getCoefficients(index, dim).front());
  return !end.saturated && end.asInteger() < INT32_MAX;
}

InputStep GemmView::getStep(ArrayRef<unsigned> dims, ArrayRef<Value> position) {
  InputStep step{b.index(0), {}};
  for (auto [index, expression, halo] :
       llvm::enumerate(gemm.input.data.indices, haloBefore)) {
    // Only a row's offset subtracts the halo. `dims` are a chunk's if they
    // include the contiguous loop.
    Value coordinate = halo && !llvm::is_contained(dims, gemm.contiguousDim)
                           ? b.sub(b.index(0), halo)
                           : b.index(0);
    for (auto [dim, at] : llvm::zip_equal(dims, position))
      coordinate = b.add(b.mul(at, getCoefficients(expression, dim).front()),
                         coordinate);
    step.offset = b.add(b.mul(coordinate, inputStrides[index]), step.offset);
    if (!halo)
      continue;
    // 32-bit coordinates take half the instructions and registers, so use them
    // where they are known to be enough.
    bool isSmall = getConstantIntValue(inputSizes[index]) &&
                   getConstantIntValue(halo) && fitsInt32(gemm, expression);
    step.coordinates.push_back(isSmall ? b.convert(coordinate, b.getI32Type())
                                       : coordinate);
  }
  return step;
}

/// True for a pointwise conv, for example. The last row loop can then stand for
/// them all.
bool GemmView::areRowsEvenlySpaced() const {
  if (gemm.rowDims.empty() || hasHalo())
    return false;
  return llvm::all_of(
      llvm::zip(gemm.rowDims, llvm::drop_begin(gemm.rowDims)), [&](auto pair) {
        auto [outer, inner] = pair;
        SaturatedInteger span =
            SaturatedInteger::wrap(getStaticStride(gemm.input.data, inner)) *
            SaturatedInteger::wrap(gemm.loopSizes[inner]);
        return !span.saturated &&
               span.asInteger() == getStaticStride(gemm.input.data, outer);
      });
}

InputStep GemmView::getRowStep(Value row) {
  Sizes position = b.delinearize(row, pick(sizes, gemm.rowDims));
  if (areRowsEvenlySpaced()) {
    llvm::fill(position, b.index(0));
    position.back() = row;
  }
  llvm::append_range(position, batchPosition);
  return getStep(llvm::to_vector(llvm::concat<const unsigned>(gemm.rowDims,
                                                              gemm.batchDims)),
                 position);
}

InputStep GemmView::getChunkStep(ArrayRef<Value> chunk) {
  SmallVector<unsigned> dims = gemm.tapDims;
  dims.push_back(gemm.contiguousDim);
  Sizes position(chunk);
  position.back() = b.mul(position.back(), schedule.getChunk());
  return getStep(dims, position);
}

Value GemmView::isInside(const InputStep &row, const InputStep &chunk) {
  Value inside = b.boolean(true);
  size_t next = 0;
  for (auto [size, halo] : llvm::zip(inputSizes, haloBefore)) {
    if (!halo)
      continue;
    Value coordinate = b.add(row.coordinates[next], chunk.coordinates[next]);
    inside = b.both(
        b.isWithin(coordinate, b.convert(size, coordinate.getType())), inside);
    ++next;
  }
  return inside;
}

/// As many of `count` columns as are sure to be contiguous, aligned, and all
/// inside the matrix or all outside.
int64_t GemmView::getWidth(int64_t count) const {
  int64_t size = gemm.getSize(gemm.columnDim);
  return ShapedType::isDynamic(size) ? 1 : std::gcd(size, count);
}

SmallVector<Lanes> GemmView::getPosition(const LaneEmitter &emitter, Value row,
                                         Value column, int64_t width) {
  SmallVector<Lanes> position(gemm.columnDim + 1);
  auto spread = [&](ArrayRef<unsigned> dims, ArrayRef<Value> indices) {
    for (auto [dim, index] : llvm::zip_equal(dims, indices))
      position[dim] = index;
  };
  spread(gemm.batchDims, batchPosition);
  spread(gemm.rowDims, b.delinearize(row, pick(sizes, gemm.rowDims)));
  spread(gemm.columnDims, b.delinearize(column, pick(sizes, gemm.columnDims)));
  position.back() = emitter.getConsecutive(position.back().value, width);
  position.push_back(row);
  if (firstCachedColumn)
    position.push_back(emitter.getConsecutive(
        getCachePlace(b.sub(column, firstCachedColumn))));
  return position;
}

/// The index of `column` in shared memory. A gap after every 32 elements avoids
/// bank conflicts between the threads' ranges of columns.
Value GemmView::getCachePlace(Value column) {
  return b.add(column, b.mul(b.div(column, kWarpThreads), kCacheGap));
}

int64_t GemmView::cacheColumns(Value firstColumn, Value thread, int64_t offset,
                               int64_t limit) {
  int64_t count = schedule.tile.columns,
          length = count + count / kWarpThreads * kCacheGap;
  SmallVector<Access *> tables;
  for (Term &term : terms)
    llvm::append_range(tables, llvm::make_pointer_range(term));
  tables.push_back(&weightZeroPoint);
  llvm::append_range(tables, llvm::make_pointer_range(epilogue.inputs));
  for (Access *table : tables) {
    if (!moves(*table, gemm.columnDim) ||
        llvm::is_contained(table->indices,
                           getExtraLoop(b, gemm, ExtraLoop::Row)) ||
        llvm::any_of(gemm.rowDims,
                     [&](unsigned dim) { return moves(*table, dim); }) ||
        getElementBytes(table->value) != kCachedBytes ||
        offset + length * kCachedBytes > limit)
      continue;
    Value cache =
        getSharedBuffer(b, offset, length, getElementTypeOrSelf(table->value));
    for (int64_t first = 0; first < count; first += schedule.getThreads()) {
      Value own = b.add(thread, first);
      b.when(b.isWithin(own, b.index(count)), [&] {
        LaneEmitter emitter(b, 1);
        Value column = clampColumn(b.add(firstColumn, own), 1).index;
        Value element =
            emitter.load(*table, getPosition(emitter, b.index(0), column, 1))
                .value;
        memref::StoreOp::create(b, element, cache, getCachePlace(own));
      });
    }

    *table = {cache, {getExtraLoop(b, gemm, ExtraLoop::CachePlace)}};
    offset += length * kCachedBytes;
  }
  firstCachedColumn = firstColumn;
  return offset;
}

/// `value` in the first split, and zero in the others.
static Value countOnce(TensorBuilder &b, Value value, Value split) {
  return b.select(b.equal(split, b.index(0)), value, b.like(value, 0));
}

SmallVector<Value> GemmView::getInitialSums(Value row, Value column,
                                            int64_t count) {
  int64_t width = getWidth(count);
  SmallVector<Value> sums;
  for (int64_t first = 0; first < count; first += width) {
    LaneEmitter emitter(b, width);
    SmallVector<Lanes> position =
        getPosition(emitter, clampRow(row).index,
                    clampColumn(b.add(column, first), width).index, width);
    Value start =
        countOnce(b, addTerms(b, emitter, {}, terms, position), split);
    for (int64_t lane : llvm::seq(width))
      sums.push_back(
          width == 1 ? start : b.createOrFold<vector::ExtractOp>(start, lane));
  }
  return sums;
}

/// `sum(x - zx)` over what is not padding. `zeroPoint` may be null.
Value GemmView::getRowTerm(Value rowSum, Value chunksSummed, Value zeroPoint) {
  Type i32 = b.getI32Type();
  Value depth = b.mul(sizes[gemm.contiguousDim], gemm.getSize(gemm.tapDims));
  Value padding = b.sub(b.mul(chunksSummed, schedule.getChunk()), depth);
  Value excess = b.mul(b.convert(padding, i32),
                       b.convert(fill, i32, gemm.input.isSigned()));
  if (zeroPoint)
    excess = b.add(b.mul(b.convert(depth, i32), zeroPoint), excess);
  return b.sub(rowSum, excess);
}

void GemmView::finish(Value row, Value column, ArrayRef<Value> sums,
                      Value rowSum, Value chunksSummed) {
  int64_t width = getWidth(sums.size());
  Clamped r = clampRow(row);
  for (size_t first = 0; first < sums.size(); first += width) {
    LaneEmitter emitter(b, width);
    Clamped c = clampColumn(b.add(column, first), width);
    SmallVector<Lanes> position = getPosition(emitter, r.index, c.index, width);
    Value value = sums[first];
    if (width > 1)
      value = vector::FromElementsOp::create(
          b, VectorType::get(width, value.getType()), sums.slice(first, width));
    if (rowSum) {
      Value zeroPoint = inputZeroPoint.value
                            ? emitter.load(inputZeroPoint, position).value
                            : Value();
      value = b.sub(
          value,
          b.mul(emitter.materialize(emitter.load(weightZeroPoint, position)),
                emitter.materialize(
                    getRowTerm(rowSum, chunksSummed, zeroPoint))));
    }
    Lanes element = emitEpilogue(emitter, epilogue, value, position);
    b.when(b.both(r.isReal, c.isReal),
           [&] { emitter.store(element, output, position); });
  }
}
