//===- ShortTransposes.cpp - Transposes that fill no tile -----------------===//

#include "ShortTransposes.h"

#include "Codegen/Common/Accesses.h"
#include "Codegen/Common/Transposes.h"
#include "InterleaveKernel.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::qops;

/// An image of `?` size gets code of its own for 2x2 pixels, if it has enough
/// channels to fill vectors.
constexpr int64_t kSmallImagePixels = 4, kLeastChannels = 32;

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
        sizes[along[1 - side]] >= kLeastChannels)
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

void qops::emitShortTranspose(TensorBuilder &b, linalg::GenericOp op,
                              const CpuTarget &target,
                              function_ref<void(linalg::GenericOp)> emitLoops) {
  std::optional<unsigned> pixels = findUnknownPixels(op);
  if (!pixels)
    return emitInterleaveKernel(b, op, target, emitLoops);
  // An image of 2x2 pixels takes only a few shuffles, once its size is known.
  auto emitFour = [&] {
    linalg::GenericOp fixed = fixLoop(b, op, *pixels, kSmallImagePixels);
    emitInterleaveKernel(b, fixed, target, emitLoops);
    fixed.erase();
  };
  auto emitOne = [&] {
    Value source = b.flatten(op.getInputs().front());
    memref::CopyOp::create(b, source, b.flatten(op.getOutputs().front()));
  };
  Value count = getLoopSizes(b, op)[*pixels];
  b.whenElse(b.equal(count, b.index(kSmallImagePixels)), emitFour, [&] {
    b.whenElse(isCopyWithout(op, *pixels) ? b.equal(count, b.index(1))
                                          : b.boolean(false),
               emitOne, [&] { emitLoops(op); });
  });
}
