//===- LoneLayer.h - One layer of a model, as a function --------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_JIT_TUNING_LONELAYER_H
#define QOPS_LIB_COMPILER_JIT_TUNING_LONELAYER_H

#include "Codegen/GPU/Layer.h"
#include "qops/Compiler/Signature.h"
#include "qops/Compiler/SourceModule.h"

namespace mlir::qops {

/// A function with a layer's contraction, padding and constants, and made-up
/// inputs for all else. Its `?` sizes stay, so its kernel is the model's.
class LoneLayer {
public:
  /// The inputs have the sample sizes of `range`, or less to keep to
  /// `mostResults` elements. Fails, with the reason, if the layer reads
  /// something that cannot be made up.
  static llvm::Expected<LoneLayer>
  extract(const GpuLayer &layer, const RowRange &range, int64_t mostResults);

  llvm::Expected<SourceModule> withSchedule(qkernel::ScheduleAttr schedule);

  SmallVector<ArrayView> getInputs() const;

private:
  friend class LoneLayerBuilder;

  struct Input {
    DType dtype;
    SmallVector<int64_t> shape;
    std::vector<char> bytes;
  };

  OwningOpRef<ModuleOp> module;
  qkernel::ContractOp contraction;
  std::vector<Input> inputs;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_JIT_TUNING_LONELAYER_H
