//===- Dialect.cpp - The kernel dialect -----------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qkernel;

#include "qops/Dialect/Kernel/Dialect.cpp.inc"

void QKernelDialect::initialize() {
  addAttributeKinds();
  addOperations<
#define GET_OP_LIST
#include "qops/Dialect/Kernel/Ops.cpp.inc"
      >();
}

/// The size of a result's dimension is that of its loop, so asking for it does
/// not have to wait for the result.
template <typename Contraction>
static LogicalResult foldResultSize(tensor::DimOp op,
                                    PatternRewriter &rewriter) {
  auto contraction = op.getSource().getDefiningOp<Contraction>();
  std::optional<int64_t> dim = op.getConstantIndex();
  if (!contraction || !dim)
    return failure();
  ShapedType type = op.getSource().getType();
  if (*dim < 0 || *dim >= type.getRank() || !type.isDynamicDim(*dim))
    return failure();
  rewriter.replaceOp(
      op, contraction.getDynamicParallelSizes()[type.getDynamicDimIndex(*dim)]);
  return success();
}

void QKernelDialect::getCanonicalizationPatterns(
    RewritePatternSet &patterns) const {
  patterns.add(foldResultSize<ContractOp>)
      .add(foldResultSize<PackedContractOp>)
      .add(foldResultSize<BlockContractOp>);
}
