//===- KernelChoice.h - The kernels that could run an op --------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELCHOICE_H
#define QOPS_LIB_CODEGEN_CPU_KERNELCHOICE_H

#include "Codegen/Common/SumOfProducts.h"
#include "qops/Target/CpuTarget.h"

namespace mlir::qops {

/// On a contraction whose weights were constants: the names of its kernels as
/// they ranked then. The first that still applies ranks first.
constexpr StringLiteral kRankingAttrName = "qops.ranking";

/// One way to compute a sum of products.
struct KernelChoice {
  /// The kernel's symbol.
  std::string name;
  /// The rows of a task, or its tiles in a Winograd kernel; 0 where that cannot
  /// be chosen. It is a multiple of `taskStep`.
  int64_t taskSize = 0, taskStep = 1;
  /// Gives the tensor of results, after the epilogue unless that is null.
  std::function<Value(TensorBuilder &, linalg::GenericOp epilogue,
                      int64_t taskSize)>
      emit;
};

/// From the fastest by a model of `target`. There are none if only plain loops
/// apply, or if those are faster and the user has not asked for a schedule.
/// `hasLoadTimeWeights` is for weights that a prepare function can pack.
std::vector<KernelChoice> rankKernels(const SumOfProducts &products,
                                      bool hasLoadTimeWeights, bool isRequested,
                                      const CpuTarget &target);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELCHOICE_H
