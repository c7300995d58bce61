//===- InputProducer.cpp - The op that makes a kernel's input -------------===//

#include "InputProducer.h"

#include "Codegen/Common/LoopForms.h"
#include "Codegen/Common/Regions.h"
#include "Codegen/GPU/Footprint.h"
#include "Codegen/GPU/Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qops;

/// Whether `op` computes each element of a temporary from other buffers.
static bool fillsTemporary(linalg::GenericOp op) {
  if (!op.hasPureBufferSemantics() || op.getNumDpsInits() != 1)
    return false;
  Value buffer = op.getOutputs().front();
  return buffer.getDefiningOp<memref::AllocOp>() &&
         op.getIndexingMapsArray().back().isIdentity() &&
         op.getRegionOutputArgs().front().use_empty() &&
         hasIndependentResults(op) &&
         !anyOpIn(op, llvm::IsaPred<LoopLikeOpInterface>) &&
         llvm::count_if(buffer.getUsers(), [&](Operation *user) {
           return op->isAncestor(user);
         }) == 1;
}

/// Whether `user` of a buffer touches none of its elements.
static bool ignoresElements(Operation *user) {
  return isa<memref::DimOp>(user) ||
         (isa<ViewLikeOpInterface>(user) &&
          llvm::all_of(user->getUsers(), ignoresElements));
}

linalg::GenericOp qops::findInputProducer(Value buffer, Operation *reader) {
  linalg::GenericOp producer;
  for (Operation *user : buffer.getUsers()) {
    auto contraction = dyn_cast<qkernel::PackedContractOp>(user);
    if (ignoresElements(user) ||
        (contraction && contraction.getOutput() != buffer &&
         contraction.getOutput() ==
             cast<qkernel::PackedContractOp>(reader).getOutput()))
      continue;
    if (producer || !isa<linalg::GenericOp>(user))
      return nullptr;
    producer = cast<linalg::GenericOp>(user);
  }
  if (!producer || !fillsTemporary(producer) ||
      producer.getOutputs().front() != buffer)
    return nullptr;

  // Its own inputs must not change before they are read.
  Operation *last = producer->getBlock()->findAncestorOpInBlock(*reader);
  if (!last || !producer->isBeforeInBlock(last))
    return nullptr;
  Footprint needed{Footprint::of(producer).reads, {}};
  needed.reads.erase(findRoot(buffer));
  for (Operation *op = producer; op != last;) {
    op = op->getNextNode();
    if (needed.conflictsWith(Footprint::of(op)))
      return nullptr;
  }
  return producer;
}

void qops::eraseUnreadProducers(Operation *root) {
  root->walk([](linalg::GenericOp op) {
    if (fillsTemporary(op) &&
        llvm::all_of(op.getOutputs().front().getUsers(), [&](Operation *user) {
          return user == op || ignoresElements(user);
        }))
      op.erase();
  });
}
