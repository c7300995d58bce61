//===- InterleaveKernel.cpp - From a few planes to pixels -----------------===//

#include "InterleaveKernel.h"

#include "Codegen/CPU/Tasks.h"
#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Transposes.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::qops;

constexpr int64_t kMostPlanes = 4;

/// Wider shuffles of bytes need AVX-512 VBMI.
constexpr int64_t kWidestShuffleBytes = 32;

/// Whether each row of the result is dense, and its pixels are contiguous in
/// the planes.
static bool interleavesPlanes(linalg::GenericOp op) {
  if (!isTranspose(op) || op.getNumLoops() < 2)
    return false;
  SmallVector<Access> sides = getAccesses(op);
  auto source = cast<MemRefType>(sides[0].value.getType()),
       result = cast<MemRefType>(sides[1].value.getType());
  Type element = result.getElementType();
  return element.isIntOrFloat() && isLaidOutAsInVectors(element) &&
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
  auto type = VectorType::get(width, getElementTypeOrSelf(rows));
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
    vector::StoreOp::create(b, vector::ShuffleOp::create(b, all, all, order),
                            rows, indices);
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

static void emitEither(TensorBuilder &b, Value condition,
                       function_ref<void()> ifTrue,
                       function_ref<void()> ifFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known ? ifTrue() : ifFalse();
  auto branch = scf::IfOp::create(b, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  ifTrue();
  b.setInsertionPointToStart(branch.elseBlock());
  ifFalse();
}

static void emitShortRows(TensorBuilder &b, linalg::GenericOp op,
                          const CpuTarget &target,
                          function_ref<void(linalg::GenericOp)> emitLoops) {
  if (!interleavesPlanes(op))
    return emitLoops(op);
  Value result = op.getOutputs().front();
  auto type = cast<MemRefType>(result.getType());
  int64_t count = type.getShape().back(),
          width = std::min(target.vectorBits / 8, kWidestShuffleBytes) /
                  getElementBytes(result);
  if (count < 2 || count > kMostPlanes || width < 2)
    return emitLoops(op);
  emitEither(
      b, b.lessEqual(b.index(width), b.size(result, type.getRank() - 2)),
      [&] { interleavePlanes(b, op, count, width); }, [&] { emitLoops(op); });
}

/// The `?` loop along which one side of a transpose is contiguous, if that of
/// the other side is static and long. Such are an image's pixels and channels.
static std::optional<unsigned> findUnknownPixels(linalg::GenericOp op) {
  if (!isTranspose(op))
    return std::nullopt;
  SmallVector<int64_t> sizes = getStaticLoopSizes(op);
  auto along = llvm::map_to_vector(getAccesses(op), [](const Access &side) {
    return cast<AffineDimExpr>(side.indices.back()).getPosition();
  });
  for (size_t side : {0, 1})
    if (ShapedType::isDynamic(sizes[along[side]]) &&
        sizes[along[1 - side]] >= kWidestShuffleBytes)
      return along[side];
  return std::nullopt;
}

/// A copy of the transpose `op`, in which loop `dim` has a static `size`.
static linalg::GenericOp fixLoop(TensorBuilder &b, linalg::GenericOp op,
                                 unsigned dim, int64_t size) {
  IRMapping casts;
  for (const Access &side : getAccesses(op)) {
    auto type = cast<MemRefType>(side.value.getType());
    SmallVector<int64_t> shape(type.getShape());
    shape[llvm::find(side.indices, b.getAffineDimExpr(dim)) -
          side.indices.begin()] = size;
    MemRefType fixed = MemRefType::Builder(type).setShape(shape);
    casts.map(side.value, memref::CastOp::create(b, fixed, side.value));
  }
  return cast<linalg::GenericOp>(b.clone(*op, casts));
}

/// Whether the transpose `op` moves nothing if loop `dim` has size 1.
static bool isCopyWithout(linalg::GenericOp op, unsigned dim) {
  SmallVector<Access> sides = getAccesses(op);
  for (Access &side : sides) {
    if (!cast<MemRefType>(side.value.getType()).getLayout().isIdentity())
      return false;
    llvm::erase(side.indices, getAffineDimExpr(dim, op.getContext()));
  }
  return sides[0].indices == sides[1].indices;
}

void qops::emitInterleaveKernel(
    TensorBuilder &b, linalg::GenericOp op, const CpuTarget &target,
    function_ref<void(linalg::GenericOp)> emitLoops) {
  std::optional<unsigned> pixels = findUnknownPixels(op);
  if (!pixels)
    return emitShortRows(b, op, target, emitLoops);
  // An image of 2x2 pixels takes only a few shuffles, once its size is known.
  auto emitFour = [&] {
    linalg::GenericOp fixed = fixLoop(b, op, *pixels, kMostPlanes);
    emitShortRows(b, fixed, target, emitLoops);
    fixed.erase();
  };
  auto emitOne = [&] {
    Value source = b.flatten(op.getInputs().front());
    memref::CopyOp::create(b, source, b.flatten(op.getOutputs().front()));
  };
  Value count = getLoopSizes(b, op)[*pixels];
  emitEither(b, b.equal(count, b.index(kMostPlanes)), emitFour, [&] {
    emitEither(b,
               isCopyWithout(op, *pixels) ? b.equal(count, b.index(1))
                                          : b.boolean(false),
               emitOne, [&] { emitLoops(op); });
  });
}
