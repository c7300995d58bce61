//===- AttentionOps.cpp - Verifying and bufferizing an attention ----------===//

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "qops/Dialect/IR/Attention.h"
#include "qops/Dialect/IR/Geometry.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qkernel;
using namespace mlir::bufferization;
using qops::Attention;

static bool hasContiguousRows(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.isStrided() && buffer.isLastDimUnitStride();
}

LogicalResult AttentionOp::verify() {
  Value output = getOutput();
  if (static_cast<bool>(output) == static_cast<bool>(getResult()))
    return emitOpError("expected either a result or a buffer to write into");
  for (Type type : getOperandTypes())
    if (output ? !hasContiguousRows(type) : !isa<TensorType>(type))
      return emitOpError() << "has an operand of " << type << ", expected "
                           << (output ? "buffers whose last stride is 1"
                                      : "tensors to go with its result");
  if (failed(qops::verifyHeadAxes(*this, getHeadAxes())))
    return failure();
  Attention a = Attention::of(*this, output ? output : Value(getResult()));
  if (failed(a.verify(*this)))
    return failure();
  auto mask = a.mask ? cast<ShapedType>(a.mask.getType()) : ShapedType();
  if (mask && (!mask.getElementType().isF32() ||
               !qops::mayBeEqual(mask.getDimSize(3), a.keys.getLength())))
    return emitOpError() << "has a mask of " << mask
                         << ", expected an f32 for each key";
  return success();
}

/// The dimension of the queries that is as long as `dim` of the result, which
/// is that of the samples or of the positions.
static int64_t getQueryDim(AttentionOp op, int64_t dim) {
  return dim == 0 ? 0 : 3 - op.getHeadAxes().front();
}

static LogicalResult foldAttentionSize(tensor::DimOp op,
                                       PatternRewriter &rewriter) {
  auto attention = op.getSource().getDefiningOp<AttentionOp>();
  std::optional<int64_t> dim = op.getConstantIndex();
  if (!attention || !dim ||
      (*dim != 0 && *dim != 3 - attention.getHeadAxes().back()))
    return failure();
  rewriter.replaceOpWithNewOp<tensor::DimOp>(op, attention.getQueries(),
                                             getQueryDim(attention, *dim));
  return success();
}

void AttentionOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                              MLIRContext *) {
  patterns.add(foldAttentionSize);
}

/// Unlike a contraction, it takes a slice as it is: that may be a long cache.
LogicalResult AttentionOp::bufferize(RewriterBase &rewriter,
                                     const BufferizationOptions &options,
                                     BufferizationState &state) {
  auto getDense = [](Type tensor) {
    auto type = cast<ShapedType>(tensor);
    return MemRefType::get(type.getShape(), type.getElementType());
  };
  SmallVector<Value> operands;
  for (Value operand : getOperands()) {
    FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
    if (succeeded(buffer) && !hasContiguousRows(buffer->getType()))
      buffer = castOrReallocMemRefValue(rewriter, *buffer,
                                        getDense(operand.getType()), options);
    if (failed(buffer))
      return failure();
    operands.push_back(*buffer);
  }
  MemRefType type = getDense(getResult().getType());
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(rewriter.createOrFold<memref::DimOp>(
          getLoc(), operands.front(), getQueryDim(*this, dim)));
  Value output = memref::AllocOp::create(rewriter, getLoc(), type, sizes);
  auto onBuffers = cast<AttentionOp>(
      mlir::clone(rewriter, getOperation(), TypeRange(), operands));
  onBuffers.getOutputMutable().assign(output);
  replaceOpWithBufferizedValues(rewriter, *this, output);
  return success();
}
