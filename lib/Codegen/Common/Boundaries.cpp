//===- Boundaries.cpp - Who owns a function's buffers ---------------------===//
//
// Arguments are the caller's, and are never written. Results become the
// caller's: one that is an argument, a constant or another result is copied, so
// that all are freed alike.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"

namespace mlir::qops {
#define GEN_PASS_DEF_OWNRESULTSPASS
#define GEN_PASS_DEF_PROTECTARGUMENTSPASS
#include "qops/Codegen/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The op that allocated `buffer`, if that is known.
static memref::AllocOp findAllocation(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    buffer = view.getViewSource();
  return buffer.getDefiningOp<memref::AllocOp>();
}

static Value copyBuffer(OpBuilder &b, Location loc, Value buffer, Type type) {
  Value copy =
      memref::AllocOp::create(b, loc, memref::getMixedSizes(b, loc, buffer),
                              getElementTypeOrSelf(buffer));
  memref::CopyOp::create(b, loc, buffer, copy);
  return b.createOrFold<memref::CastOp>(loc, type, copy);
}

static bool isKnownDense(MemRefType type) {
  return type.getLayout().isIdentity() ||
         (type.getStridesAndOffset().second == 0 &&
          ShapedType::isStaticShape(
              type.getShape().drop_front(type.getRank() > 0)) &&
          type.areTrailingDimsContiguous(type.getRank()));
}

/// Where a dense buffer is needed, upstream casts a slice to one without a copy
/// if their strides are both `?`, which is wrong unless the slice is whole.
static void copyIfStrided(memref::CastOp cast) {
  auto source = dyn_cast<MemRefType>(cast.getSource().getType());
  auto result = dyn_cast<MemRefType>(cast.getType());
  if (!source || !result || !result.getLayout().isIdentity() ||
      isKnownDense(source))
    return;
  OpBuilder b(cast);
  cast.replaceAllUsesWith(
      copyBuffer(b, cast.getLoc(), cast.getSource(), result));
  cast.erase();
}

namespace {
struct ProtectArgumentsPass
    : qops::impl::ProtectArgumentsPassBase<ProtectArgumentsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    // All at once, since each change makes a new list of all the attributes.
    SmallVector<DictionaryAttr> all;
    for (BlockArgument argument : function.getArguments()) {
      NamedAttrList attributes(
          function.getArgAttrDict(argument.getArgNumber()));
      if (isa<TensorType>(argument.getType()))
        attributes.set(bufferization::BufferizationDialect::kWritableAttrName,
                       BoolAttr::get(&getContext(), false));
      all.push_back(attributes.getDictionary(&getContext()));
    }
    function.setAllArgAttrs(all);
  }
};

struct OwnResultsPass : qops::impl::OwnResultsPassBase<OwnResultsPass> {
  void runOnOperation() override {
    getOperation().walk(copyIfStrided);
    getOperation().walk([](func::ReturnOp op) {
      OpBuilder b(op);
      DenseSet<Operation *> returned;
      for (OpOperand &result : op->getOpOperands()) {
        if (!isa<MemRefType>(result.get().getType()))
          continue;
        memref::AllocOp allocation = findAllocation(result.get());
        if (!allocation || !returned.insert(allocation).second)
          result.set(
              copyBuffer(b, op.getLoc(), result.get(), result.get().getType()));
      }
    });
  }
};
} // namespace
