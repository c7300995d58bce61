//===- Bufferization.cpp - From tensors to buffers ------------------------===//
//
// Each op only reads its operands, and allocates its results. So bufferization
// knows all that a kernel will do, long before its loops exist.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qkernel;
using namespace mlir::bufferization;

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static void getBufferEffects(Operation *op, const MutableOperandRange &outputs,
                             Effects &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (llvm::is_contained(llvm::make_pointer_range(outputs), &operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

static MemRefType getDenseType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Replaces `op` by one that reads dense buffers, and writes new ones.
/// `dynamicSizes` are the `?` sizes of its results.
template <typename Op, typename GetOutputs>
static LogicalResult
moveToBuffers(Op op, ValueRange dynamicSizes, GetOutputs getOutputs,
              RewriterBase &rewriter, const BufferizationOptions &options,
              BufferizationState &state) {
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands) {
    if (!isa<TensorType>(operand.getType()))
      continue;
    FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
    if (succeeded(buffer) && buffer->getType() != getDenseType(operand))
      buffer = castOrReallocMemRefValue(rewriter, *buffer,
                                        getDenseType(operand), options);
    if (failed(buffer))
      return failure();
    operand = *buffer;
  }
  SmallVector<Value> outputs;
  for (Value result : op->getResults())
    outputs.push_back(memref::AllocOp::create(
        rewriter, op.getLoc(), getDenseType(result), dynamicSizes));
  auto onBuffers = cast<Op>(cloneWithoutRegions(rewriter, op, {}, operands));
  for (auto [from, to] : llvm::zip(op->getRegions(), onBuffers->getRegions()))
    rewriter.inlineRegionBefore(from, to, to.end());
  getOutputs(onBuffers).assign(outputs);
  replaceOpWithBufferizedValues(rewriter, op, outputs);
  return success();
}

/// The methods that say of `Op` that it reads its operands and allocates its
/// results.
#define QKERNEL_ALLOCATES_RESULTS(Op)                                          \
  bool Op::bufferizesToAllocation(Value) { return true; }                      \
  bool Op::bufferizesToMemoryRead(OpOperand &, const AnalysisState &) {        \
    return true;                                                               \
  }                                                                            \
  bool Op::bufferizesToMemoryWrite(OpOperand &, const AnalysisState &) {       \
    return false;                                                              \
  }                                                                            \
  AliasingValueList Op::getAliasingValues(OpOperand &,                         \
                                          const AnalysisState &) {             \
    return {};                                                                 \
  }                                                                            \
  FailureOr<BufferLikeType> Op::getBufferType(                                 \
      Value value, const BufferizationOptions &, const BufferizationState &,   \
      SmallVector<Value> &) {                                                  \
    return cast<BufferLikeType>(getDenseType(value));                          \
  }

QKERNEL_ALLOCATES_RESULTS(AttentionOp)
QKERNEL_ALLOCATES_RESULTS(BlockContractOp)
QKERNEL_ALLOCATES_RESULTS(GroupWeightsOp)
QKERNEL_ALLOCATES_RESULTS(PackedContractOp)

void PackedContractOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputMutable(), effects);
}

LogicalResult PackedContractOp::bufferize(RewriterBase &rewriter,
                                          const BufferizationOptions &options,
                                          BufferizationState &state) {
  return moveToBuffers(*this, getDynamicParallelSizes(),
                       std::mem_fn(&PackedContractOp::getOutputMutable),
                       rewriter, options, state);
}

void BlockContractOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputMutable(), effects);
}

LogicalResult BlockContractOp::bufferize(RewriterBase &rewriter,
                                         const BufferizationOptions &options,
                                         BufferizationState &state) {
  return moveToBuffers(*this, getDynamicParallelSizes(),
                       std::mem_fn(&BlockContractOp::getOutputMutable),
                       rewriter, options, state);
}

void GroupWeightsOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputsMutable(), effects);
}

LogicalResult GroupWeightsOp::bufferize(RewriterBase &rewriter,
                                        const BufferizationOptions &options,
                                        BufferizationState &state) {
  return moveToBuffers(*this, {},
                       std::mem_fn(&GroupWeightsOp::getOutputsMutable),
                       rewriter, options, state);
}

void AttentionOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputMutable(), effects);
}
