//===- InlinePads.cpp - Reading through padding ---------------------------===//
//
// On a GPU, a padded copy costs a launch and a pass over memory, while a bounds
// check costs a thread next to nothing. So reads of a padded tensor check the
// bounds and read its source. On a CPU, this is done if the copy would be huge,
// or if each check serves a vector, as in a pool across many channels.
//
//   %p = tensor.pad %x low[1]           scf.if (%i - 1 is within %x)
//   tensor.extract %p[%i]         =>      tensor.extract %x[%i - 1]
//                                       else the padding
//
// A padded tensor that has other users becomes one op that reads in this way.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "Halo.h"
#include "Transposes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "qops/Builders/TensorBuilder.h"

namespace mlir::qops {
#define GEN_PASS_DEF_INLINEPADSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

static Value readPadded(TensorBuilder &b, tensor::PadOp pad,
                        ValueRange position, bool forCpu) {
  SmallVector<Value> indices(position);
  Value isInside = b.boolean(true);
  for (auto [dim, index, low, high] :
       llvm::enumerate(indices, pad.getMixedLowPad(), pad.getMixedHighPad())) {
    if (isZeroInteger(low) && isZeroInteger(high))
      continue;
    index = b.sub(index, getValueOrCreateConstantIndexOp(b, b.getLoc(), low));
    Value size = b.size(pad.getSource(), dim);
    // The outer dimensions' checks go into a `?` bound, which leaves a CPU's
    // inner loop one comparison for each read.
    if (forCpu && !getConstantIntValue(size))
      isInside = b.isWithin(index, b.select(isInside, size, b.index(0)));
    else
      isInside = b.both(b.isWithin(index, size), isInside);
  }
  IRMapping mapping;
  mapping.map(pad.getBody()->getArguments(), position);
  for (Operation &op : pad.getBody()->without_terminator())
    b.clone(op, mapping);
  Value padding =
      mapping.lookupOrDefault(pad.getBody()->getTerminator()->getOperand(0));
  return b.valueIf(
      isInside, [&] { return b.extract(pad.getSource(), indices); }, padding);
}

static void inlinePad(tensor::PadOp pad, bool forCpu) {
  TensorBuilder b(pad.getLoc(), pad);
  for (Operation *user : llvm::to_vector(pad->getUsers())) {
    auto read = dyn_cast<tensor::ExtractOp>(user);
    if (!read)
      continue;
    b.setInsertionPoint(read);
    read.replaceAllUsesWith(readPadded(b, pad, read.getIndices(), forCpu));
    read.erase();
  }

  b.setInsertionPoint(pad);
  Sizes sizes = b.sizes(pad.getSource());
  for (auto [size, low, high] :
       llvm::zip(sizes, pad.getMixedLowPad(), pad.getMixedHighPad()))
    for (OpFoldResult amount : {low, high})
      size =
          b.add(size, getValueOrCreateConstantIndexOp(b, b.getLoc(), amount));
  Value whole =
      b.map(sizes, pad.getType().getElementType(), {}, [&](ValueRange) {
        return readPadded(
            b, pad,
            llvm::map_to_vector(llvm::seq<int64_t>(sizes.size()),
                                [&](int64_t dim) { return b.position(dim); }),
            forCpu);
      });
  pad.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(pad.getType(), whole));
  pad.erase();
}

/// Whether `pad` would be a copy, and a loop over its last dimension reads it.
static bool isReadInVectors(tensor::PadOp pad) {
  constexpr int64_t kLeastChannels = 32;
  int64_t last = pad.getType().getRank() - 1;
  // An elementwise op writes into the padded tensor, which takes no copy.
  auto producer = pad.getSource().getDefiningOp<linalg::GenericOp>();
  if (last < 1 || pad.getPaddedDims()[last] || !findUniformPad(pad) ||
      pad.getType().getDimSize(last) < kLeastChannels ||
      (producer && !isTiledTranspose(producer)))
    return false;
  return llvm::all_of(pad->getUsers(), [&](Operation *user) {
    auto read = dyn_cast<tensor::ExtractOp>(user);
    auto loops = user->getParentOfType<linalg::LinalgOp>();
    auto channel =
        read ? read.getIndices().back().getDefiningOp<linalg::IndexOp>()
             : nullptr;
    return isa<tensor::DimOp>(user) ||
           (channel && channel.getDim() + 1 == loops.getNumLoops());
  });
}

namespace {
struct InlinePadsPass : qops::impl::InlinePadsPassBase<InlinePadsPass> {
  using Base::Base;

  void runOnOperation() override {
    SmallVector<tensor::PadOp> pads;
    getOperation().walk([&](tensor::PadOp pad) {
      if (!forCpu || hasHugePadding(pad) || isReadInVectors(pad))
        pads.push_back(pad);
    });
    // In reverse order, so that a read of a pad of a pad reaches the first
    // source.
    for (tensor::PadOp pad : llvm::reverse(pads))
      inlinePad(pad, forCpu);
  }
};
} // namespace
