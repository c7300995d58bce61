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

void PackedContractOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputMutable(), effects);
}

bool PackedContractOp::bufferizesToAllocation(Value) { return true; }

bool PackedContractOp::bufferizesToMemoryRead(OpOperand &,
                                              const AnalysisState &) {
  return true;
}

bool PackedContractOp::bufferizesToMemoryWrite(OpOperand &,
                                               const AnalysisState &) {
  return false;
}

AliasingValueList PackedContractOp::getAliasingValues(OpOperand &,
                                                      const AnalysisState &) {
  return {};
}

FailureOr<BufferLikeType>
PackedContractOp::getBufferType(Value value, const BufferizationOptions &,
                                const BufferizationState &,
                                SmallVector<Value> &) {
  return cast<BufferLikeType>(getDenseType(value));
}

LogicalResult PackedContractOp::bufferize(RewriterBase &rewriter,
                                          const BufferizationOptions &options,
                                          BufferizationState &state) {
  return moveToBuffers(*this, getDynamicParallelSizes(),
                       std::mem_fn(&PackedContractOp::getOutputMutable),
                       rewriter, options, state);
}

void GroupWeightsOp::getEffects(Effects &effects) {
  getBufferEffects(*this, getOutputsMutable(), effects);
}

bool GroupWeightsOp::bufferizesToAllocation(Value) { return true; }

bool GroupWeightsOp::bufferizesToMemoryRead(OpOperand &,
                                            const AnalysisState &) {
  return true;
}

bool GroupWeightsOp::bufferizesToMemoryWrite(OpOperand &,
                                             const AnalysisState &) {
  return false;
}

AliasingValueList GroupWeightsOp::getAliasingValues(OpOperand &,
                                                    const AnalysisState &) {
  return {};
}

FailureOr<BufferLikeType>
GroupWeightsOp::getBufferType(Value value, const BufferizationOptions &,
                              const BufferizationState &,
                              SmallVector<Value> &) {
  return cast<BufferLikeType>(getDenseType(value));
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
