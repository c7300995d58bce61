//===- InterleaveKernel.cpp - From a few planes to pixels -----------------===//

#include "InterleaveKernel.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/LaneEmitter.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kMostPlanes = 4;

/// Wider shuffles of bytes need AVX-512 VBMI.
constexpr int64_t kWidestShuffleBytes = 32;

/// Whether `op` is a transpose, perhaps with arithmetic on each element, such
/// as widening a conv's input to 16 bits.
static bool isTransposedMap(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  return op.getNumDpsInputs() == 1 && maps.size() == 2 &&
         maps[0].isPermutation() && maps[1].isIdentity() &&
         op.getBody()->getArgument(1).use_empty() &&
         llvm::all_of(op.getBody()->without_terminator(), [](Operation &inner) {
           return isa<arith::ArithDialect>(inner.getDialect());
         });
}

/// Whether each row of the result is dense, and its pixels are contiguous in
/// the planes.
static bool interleavesPlanes(linalg::GenericOp op) {
  if (!isTransposedMap(op) || op.getNumLoops() < 2 ||
      !LaneEmitter::canEmit(op, op.getNumLoops() - 1))
    return false;
  SmallVector<Access> sides = getAccesses(op);
  auto source = cast<MemRefType>(sides[0].value.getType()),
       result = cast<MemRefType>(sides[1].value.getType());
  return llvm::all_of(ArrayRef{source, result},
                      [](MemRefType type) {
                        return type.getElementType().isIntOrFloat() &&
                               isLaidOutAsInVectors(type.getElementType());
                      }) &&
         sides[0].indices.back() == sides[1].indices.end()[-2] &&
         source.isLastDimUnitStride() && result.areTrailingDimsContiguous(2);
}

/// Takes `width` pixels at a time from each of `count` planes.
static void interleavePlanes(TensorBuilder &b, linalg::GenericOp op,
                             int64_t count, int64_t width) {
  SmallVector<Access> sides = getAccesses(op);
  const Access &planes = sides[0], &pixels = sides[1];
  Sizes sizes = b.sizes(pixels.value);
  Value length = sizes.end()[-2];
  auto rank = static_cast<int64_t>(sizes.size());
  auto groups = llvm::map_to_vector(llvm::seq(rank - 1), [](int64_t dim) {
    return ReassociationIndices{dim};
  });
  groups.back().push_back(rank - 1);
  Value rows = memref::CollapseShapeOp::create(b, pixels.value, groups);
  auto type = VectorType::get(width, getElementTypeOrSelf(planes.value));
  auto order = llvm::map_to_vector(llvm::seq(count * width), [&](int64_t i) {
    return i % count * width + i / count;
  });
  auto emitStep = [&](ArrayRef<Value> row, Value column) {
    auto parts = llvm::map_to_vector(llvm::seq(count), [&](int64_t plane) {
      Sizes position(row);
      llvm::append_values(position, column, b.index(plane));
      auto indices = llvm::map_to_vector(planes.indices, [&](AffineExpr loop) {
        return position[llvm::find(pixels.indices, loop) -
                        pixels.indices.begin()];
      });
      return Value(vector::LoadOp::create(b, type, planes.value, indices));
    });
    Value all = joinVectors(b, parts, count * width);
    Sizes indices(row);
    indices.push_back(b.mul(column, count));
    all = vector::ShuffleOp::create(b, all, all, order);
    LaneEmitter emitter(b, count * width);
    Lanes results = emitter.emit(*op.getBody(), {all, Lanes()}, {}).front();
    vector::StoreOp::create(b, emitter.materialize(results), rows, indices);
  };
  // A few cycles for each vector.
  emitTasks(b, ArrayRef(sizes).drop_back(2), "interleave",
            4 * count * llvm::divideCeilSigned(estimateSize(length), width),
            [&](ArrayRef<Value> row) {
              // The last step overlaps the one before, if need be.
              b.loop(b.index(0), length, width, [&](Value column) {
                emitStep(row, b.min(column, b.add(length, -width)));
              });
            });
}

void qops::emitInterleaveKernel(
    TensorBuilder &b, linalg::GenericOp op, const CpuTarget &target,
    function_ref<void(linalg::GenericOp)> emitLoops) {
  if (!interleavesPlanes(op))
    return emitLoops(op);
  Value result = op.getOutputs().front();
  auto type = cast<MemRefType>(result.getType());
  int64_t count = type.getShape().back(),
          width = std::min(target.vectorBits / 8, kWidestShuffleBytes) /
                  getElementBytes(op.getInputs().front());
  if (count < 2 || count > kMostPlanes || width < 2)
    return emitLoops(op);
  b.whenElse(
      b.lessEqual(b.index(width), b.size(result, type.getRank() - 2)),
      [&] { interleavePlanes(b, op, count, width); }, [&] { emitLoops(op); });
}
