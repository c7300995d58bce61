//===- Bufferize.cpp - Tensors to buffers, and their ownership ------------===//
//
// Upstream's one-shot bufferization, under our calling convention. Arguments
// are the caller's, and are never written. Results become the
// caller's: one that is an argument, a constant or another result is copied, so
// that all are freed alike.
//
//===----------------------------------------------------------------------===//

#include "Codegen/PassDialects.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::qops {
#define GEN_PASS_DEF_BUFFERIZEPASS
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

/// Whether what `loop` yields as `buffer` is either `own` or new, and so is in
/// no other value's way. A new buffer counts only once, by being `claimed`.
static bool isOwnOrNew(Value buffer, Value own, scf::WhileOp loop,
                       DenseSet<Value> &claimed) {
  if (auto view = buffer.getDefiningOp<ViewLikeOpInterface>())
    return isOwnOrNew(view.getViewSource(), own, loop, claimed);
  if (buffer == own || loop.isDefinedOutsideOfLoop(buffer))
    return buffer == own;
  if (auto branch = buffer.getDefiningOp<scf::IfOp>()) {
    unsigned number = cast<OpResult>(buffer).getResultNumber();
    return isOwnOrNew(branch.thenYield().getOperand(number), own, loop,
                      claimed) &&
           isOwnOrNew(branch.elseYield().getOperand(number), own, loop,
                      claimed);
  }
  return buffer.getDefiningOp<memref::AllocOp>() &&
         claimed.insert(buffer).second;
}

/// Upstream copies a carried buffer in each iteration unless the body always
/// updates it in place, so that appending takes quadratic time. Where it cannot
/// alias another value, one copy ahead of the loop does as well.
static void hoistCarriedCopies(scf::WhileOp loop) {
  DenseSet<Value> claimed;
  scf::ConditionOp condition = loop.getConditionOp();
  for (auto [passed, own] :
       llvm::zip(condition.getArgs(), loop.getAfterArguments())) {
    auto allocation = passed.getDefiningOp<memref::AllocOp>();
    auto copy = dyn_cast_if_present<memref::CopyOp>(
        allocation ? allocation->getNextNode() : nullptr);
    if (!copy || copy.getTarget() != passed || !passed.hasNUses(2))
      continue;
    auto source = dyn_cast<BlockArgument>(copy.getSource());
    if (!source || source.getOwner() != loop.getBeforeBody() ||
        source.getType() != passed.getType() ||
        !llvm::all_of(source.getUsers(),
                      [&](Operation *user) {
                        return user == copy || isa<memref::DimOp>(user);
                      }) ||
        !isOwnOrNew(loop.getYieldOp().getOperand(source.getArgNumber()), own,
                    loop, claimed))
      continue;
    OpBuilder b(loop);
    OpOperand &initial = loop->getOpOperand(source.getArgNumber());
    initial.set(copyBuffer(b, copy.getLoc(), initial.get(), source.getType()));
    copy.erase();
    allocation.replaceAllUsesWith(source);
    allocation.erase();
  }
}

static void protectArguments(func::FuncOp function) {
  if (function.isExternal())
    return;
  // Set all at once, since each single change copies the whole attribute list.
  SmallVector<DictionaryAttr> all;
  for (BlockArgument argument : function.getArguments()) {
    NamedAttrList attributes(function.getArgAttrDict(argument.getArgNumber()));
    if (isa<TensorType>(argument.getType()))
      attributes.set(bufferization::BufferizationDialect::kWritableAttrName,
                     BoolAttr::get(function.getContext(), false));
    all.push_back(attributes.getDictionary(function.getContext()));
  }
  function.setAllArgAttrs(all);
}

static void copyUnownedResults(func::ReturnOp op) {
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
}

namespace {
struct BufferizePass : qops::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto refuse = [](qkernel::ContractOp op) -> WalkResult {
      return op.emitOpError("must be packed before this pass");
    };
    if (module.walk(refuse).wasInterrupted())
      return signalPassFailure();
    module.walk(protectArguments);

    bufferization::OneShotBufferizePassOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.functionBoundaryTypeConversion =
        bufferization::LayoutMapOption::IdentityLayoutMap;
    options.allowReturnAllocsFromLoops = true;
    OpPassManager oneShot(ModuleOp::getOperationName());
    // Upstream gives a branch that yields a `tensor.empty` unknown strides, and
    // each kernel that reads the result would need a dense copy.
    oneShot.addPass(bufferization::createEmptyTensorToAllocTensorPass());
    oneShot.addPass(bufferization::createOneShotBufferizePass(options));
    if (failed(runPipeline(oneShot, module)))
      return signalPassFailure();

    module.walk(copyIfStrided);
    module.walk(hoistCarriedCopies);
    module.walk(copyUnownedResults);
  }
};
} // namespace
