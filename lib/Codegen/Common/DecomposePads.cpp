//===- DecomposePads.cpp - Padding and joining in one pass ----------------===//
//
// Upstream fills the whole padded tensor and copies the source over it. Here
// only the padding (the halo) is filled, and an elementwise producer writes the
// interior directly:
//
//   %x = linalg.generic ...           %p = tensor.empty
//   %p = tensor.pad %x           =>   linalg.fill on each strip of the halo
//                                     linalg.generic ... outs(the interior)
//
// The pieces of a `tensor.concat` are written in place likewise.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Transposes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_DECOMPOSEPADSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Returns `whole` with its slice at `offsets` replaced by what `write` makes
/// of that slice.
static Value writeBox(TensorBuilder &b, Value whole, ArrayRef<Value> offsets,
                      ArrayRef<Value> sizes, function_ref<Value(Value)> write) {
  if (llvm::is_contained(getStaticShape(sizes), 0))
    return whole;
  SmallVector<OpFoldResult> at = getAsOpFoldResult(offsets);
  SmallVector<OpFoldResult> extent = getAsOpFoldResult(sizes);
  SmallVector<OpFoldResult> steps(sizes.size(), b.getIndexAttr(1));
  Value box = tensor::ExtractSliceOp::create(b, whole, at, extent, steps);
  return tensor::InsertSliceOp::create(b, write(box), whole, at, extent, steps);
}

/// Computes or copies `source` into `box`.
static Value writeInto(TensorBuilder &b, Value source, Value box) {
  auto producer = source.getDefiningOp<linalg::GenericOp>();
  // `tensor.dim`s do not count: canonicalization redirects them.
  auto readers = llvm::count_if(source.getUsers(), [](Operation *user) {
    return !isa<tensor::DimOp>(user);
  });
  if (!producer || readers != 1 || producer->getNumResults() != 1 ||
      producer->getBlock() != b.getInsertionBlock() ||
      producer.getNumReductionLoops() > 0 || isTiledTranspose(producer) ||
      source.getType() != box.getType() ||
      producer.payloadUsesValueFromOperand(producer.getDpsInitOperand(0)))
    return linalg::CopyOp::create(b, source, box).getResult(0);
  auto moved = cast<linalg::GenericOp>(b.clone(*producer));
  moved.getDpsInitOperand(0)->set(box);
  return moved.getResult(0);
}

static void replaceWith(TensorBuilder &b, Operation *op, Value result) {
  Type type = op->getResult(0).getType();
  op->getResult(0).replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(type, result));
  op->erase();
}

static void decompose(tensor::PadOp pad, Value scalar) {
  TensorBuilder b(pad.getLoc(), pad);
  if (Operation *definition = scalar.getDefiningOp();
      definition && pad->isAncestor(definition))
    scalar = b.clone(*definition)->getResult(0);
  auto toValues = [&](ArrayRef<OpFoldResult> amounts) {
    return getValueOrCreateConstantIndexOp(b, pad.getLoc(), amounts);
  };
  Sizes before = toValues(pad.getMixedLowPad()),
        after = toValues(pad.getMixedHighPad());
  Sizes inner = b.sizes(pad.getSource()), sizes;
  for (auto [low, size, high] : llvm::zip(before, inner, after))
    sizes.push_back(b.add(b.add(low, size), high));

  Value result = b.empty(sizes, scalar.getType());
  Sizes offsets(sizes.size(), b.index(0));
  auto fillStrip = [&](size_t dim, Value offset, Value size) {
    offsets[dim] = offset;
    sizes[dim] = size;
    result = writeBox(b, result, offsets, sizes, [&](Value box) {
      return linalg::FillOp::create(b, scalar, box).getResult(0);
    });
  };
  // After a dimension's strips are filled, later strips cover only its
  // interior.
  for (size_t dim : llvm::seq(sizes.size())) {
    fillStrip(dim, b.index(0), before[dim]);
    fillStrip(dim, b.add(before[dim], inner[dim]), after[dim]);
    offsets[dim] = before[dim];
    sizes[dim] = inner[dim];
  }
  result = writeBox(b, result, offsets, sizes, [&](Value box) {
    return writeInto(b, pad.getSource(), box);
  });
  replaceWith(b, pad, result);
}

static void decompose(tensor::ConcatOp concat) {
  TensorBuilder b(concat.getLoc(), concat);
  uint64_t axis = concat.getDim();
  Sizes sizes = b.sizes(concat.getInputs().front());
  for (Value input : concat.getInputs().drop_front())
    sizes[axis] = b.add(sizes[axis], b.size(input, axis));

  // Each piece is written to a view of one buffer. As a chain of slices of one
  // tensor, bufferization would compare every piece with every other.
  Value buffer = memref::AllocOp::create(b, getAsOpFoldResult(sizes),
                                         concat.getType().getElementType());
  Sizes offsets(sizes.size(), b.index(0));
  SmallVector<OpFoldResult> steps(sizes.size(), b.getIndexAttr(1));
  for (Value input : concat.getInputs()) {
    sizes[axis] = b.size(input, axis);
    if (llvm::is_contained(getStaticShape(sizes), 0))
      continue;
    Value view = memref::SubViewOp::create(
        b, buffer, getAsOpFoldResult(offsets), getAsOpFoldResult(sizes), steps);
    Value box = bufferization::ToTensorOp::create(
        b, memref::getTensorTypeFromMemRefType(view.getType()), view,
        /*restrict=*/true, /*writable=*/true);
    bufferization::MaterializeInDestinationOp::create(
        b, /*result=*/Type(), writeInto(b, input, box), view,
        /*restrict=*/false, /*writable=*/true);
    offsets[axis] = b.add(offsets[axis], sizes[axis]);
  }
  replaceWith(b, concat,
              bufferization::ToTensorOp::create(
                  b, memref::getTensorTypeFromMemRefType(buffer.getType()),
                  buffer, /*restrict=*/true, /*writable=*/false));
}

namespace {
struct DecomposePadsPass
    : qops::impl::DecomposePadsPassBase<DecomposePadsPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (auto concat = dyn_cast<tensor::ConcatOp>(op))
        decompose(concat);
      else if (auto pad = dyn_cast<tensor::PadOp>(op))
        if (Value scalar = pad.getConstantPaddingValue())
          decompose(pad, scalar);
    });
  }
};
} // namespace
