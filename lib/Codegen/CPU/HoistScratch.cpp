//===- HoistScratch.cpp - Callers allocate for shared kernels -------------===//
//
// A kernel may need a buffer of its own. Memory is planned for one function at
// a time, so the callers of a shared kernel take its allocations over:
//
//   func @shared(%x) {                  func @shared(%x, %t) {
//     %t = alloc(dim %x)         =>       ...
//     ...                               }
//   }                                   %t = alloc(dim %a)
//   call @shared(%a)                    call @shared(%a, %t)
//
// A kernel that allocates in a branch or a loop, or that has gained a check, is
// inlined instead.
//
//===----------------------------------------------------------------------===//

#include "PassDialects.h"
#include "qops/Dialect/IR/Checks.h"

namespace mlir::qops {
#define GEN_PASS_DEF_HOISTSCRATCHPASS
#include "qops/Codegen/CPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// Adds the ops that compute the operands of `op` to `slice`, in order. Fails
/// at one that a caller cannot run ahead of the call.
static LogicalResult collectSizes(Operation *op,
                                  SetVector<Operation *> &slice) {
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (!source || slice.contains(source))
      continue;
    if (source->getNumRegions() != 0 || !isMemoryEffectFree(source) ||
        failed(collectSizes(source, slice)))
      return failure();
    slice.insert(source);
  }
  return success();
}

/// The allocations of `kernel`, each after the ops for its sizes.
static FailureOr<SetVector<Operation *>> findScratch(func::FuncOp kernel) {
  SetVector<Operation *> slice;
  WalkResult search = kernel.walk([&](Operation *op) {
    if (!isa<memref::AllocOp>(op))
      return WalkResult(failure(isCheck(op) || isa<memref::DeallocOp>(op)));
    if (op->getParentOp() != kernel || failed(collectSizes(op, slice)))
      return WalkResult::interrupt();
    slice.insert(op);
    return WalkResult::advance();
  });
  if (search.wasInterrupted())
    return failure();
  return slice;
}

/// Runs `ops` of `kernel` ahead of `call`, and returns their copies.
static IRMapping cloneBefore(func::CallOp call, func::FuncOp kernel,
                             ArrayRef<Operation *> ops) {
  OpBuilder b(call);
  IRMapping mapping;
  mapping.map(kernel.getArguments(), call.getOperands());
  for (Operation *op : ops)
    b.clone(*op, mapping)->setLoc(call.getLoc());
  return mapping;
}

static void inlineKernel(func::FuncOp kernel, ArrayRef<func::CallOp> calls) {
  auto ops = llvm::to_vector(
      llvm::make_pointer_range(kernel.front().without_terminator()));
  for (func::CallOp call : calls) {
    IRMapping copies = cloneBefore(call, kernel, ops);
    for (auto [result, returned] : llvm::zip_equal(
             call.getResults(), kernel.front().getTerminator()->getOperands()))
      result.replaceAllUsesWith(copies.lookup(returned));
    call.erase();
  }
  kernel.erase();
}

static void hoistScratch(func::FuncOp kernel, ArrayRef<func::CallOp> calls) {
  FailureOr<SetVector<Operation *>> slice = findScratch(kernel);
  if (failed(slice))
    return inlineKernel(kernel, calls);
  auto allocations =
      llvm::filter_to_vector(*slice, llvm::IsaPred<memref::AllocOp>);
  for (func::CallOp call : calls) {
    IRMapping copies = cloneBefore(call, kernel, slice->getArrayRef());
    for (Operation *op : allocations)
      call.getOperandsMutable().append(copies.lookup(op->getResult(0)));
  }
  for (Operation *op : allocations) {
    Value buffer = op->getResult(0);
    (void)kernel.insertArgument(kernel.getNumArguments(), buffer.getType(), {},
                                op->getLoc());
    buffer.replaceAllUsesWith(kernel.getArguments().back());
    op->erase();
  }
}

namespace {
struct HoistScratchPass : qops::impl::HoistScratchPassBase<HoistScratchPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<StringRef, SmallVector<func::CallOp>> calls;
    module.walk(
        [&](func::CallOp call) { calls[call.getCallee()].push_back(call); });
    for (func::FuncOp function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
      if (function->hasAttr(kSharedAttrName) &&
          function.getBody().hasOneBlock())
        hoistScratch(function, calls.lookup(function.getName()));
  }
};
} // namespace
