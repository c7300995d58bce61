//===- BlockStages.h - Blocked products, on any back end --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_BLOCKSTAGES_H
#define QOPS_LIB_CODEGEN_COMMON_BLOCKSTAGES_H

#include "ReplacedWeights.h"
#include "qops/Builders/TensorBuilder.h"
#include "qops/Dialect/Kernel/Ops.h"

namespace mlir::qops {

/// What the kernel of a schedule needs of a `qkernel.block_contract`.
struct BlockForm {
  /// The columns of a panel, and the codes that one instruction multiplies.
  int64_t columns, depth;
};

/// How a back end runs blocked products on one of its targets.
class BlockKernels {
public:
  virtual ~BlockKernels() = default;

  virtual qkernel::BlockwiseAttr select(qkernel::BlockContractOp op) = 0;

  /// Fails, with an error on `op`, if its schedule cannot run it.
  virtual FailureOr<BlockForm> getForm(qkernel::BlockContractOp op) = 0;

  /// Emits the loops that fill the output of `op`, which is packed.
  virtual void emit(TensorBuilder &b, qkernel::BlockContractOp op) = 0;
};

/// Creates a back end's kernels for the target called `name`. Returns null,
/// after an error on `op`, if there is no such target.
using BlockKernelsLookup =
    function_ref<std::unique_ptr<BlockKernels>(StringRef name, Operation *op)>;

/// Gives each blocked product under `root` a schedule for `target`, and stores
/// constant scales as `f16` where that is exact.
LogicalResult selectBlockSchedules(Operation *root, StringRef target,
                                   BlockKernelsLookup lookup);

LogicalResult packBlockOperands(Operation *root, BlockKernelsLookup lookup,
                                ReplacedWeights &replaced);

/// Replaces each blocked product under `root` by its loops.
LogicalResult emitBlockKernels(Operation *root, BlockKernelsLookup lookup);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_BLOCKSTAGES_H
