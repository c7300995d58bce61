//===- Registration.cpp - One call that sets qops up ----------------------===//

#include "qops/Compiler/Registration.h"

#include "CheckSizes.h"
#include "Codegen/CPU/Families.h"
#include "Codegen/GPU/RowRanges.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"
#include "qops/Codegen/CPU/Passes.h"
#include "qops/Codegen/GPU/Passes.h"
#include "qops/Codegen/Passes.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Types.h"
#include "qops/Dialect/Transforms/Passes.h"

#include <mutex>

using namespace mlir;
using namespace mlir::qops;

namespace {
struct FamilyScheduleVerifier : qkernel::ScheduleVerifier {
  using ScheduleVerifier::ScheduleVerifier;

  LogicalResult verify(Operation *op,
                       qkernel::ScheduleAttr schedule) const override {
    return isCpuSchedule(schedule)
               ? verifySchedule(op, schedule, lookupCpuFamily)
               : verifyGpuSchedules(op, schedule);
  }
};
} // namespace

void qops::registerDialects(DialectRegistry &registry) {
  // Modules mix qops with any upstream dialect. Each loads only when used.
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registry.insert<QopsDialect, qkernel::QKernelDialect>();
  registry.addExtension(+[](MLIRContext *, qkernel::QKernelDialect *dialect) {
    dialect->addInterfaces<FamilyScheduleVerifier>();
  });
}

/// With `PassPipelineRegistration`, nesting it on a function would be fatal.
template <typename Options>
static void registerPipeline(StringRef name, StringRef description,
                             void (*build)(OpPassManager &, const Options &)) {
  auto parse = [=](OpPassManager &pm, StringRef text,
                   function_ref<LogicalResult(const Twine &)> fail) {
    if (std::optional<StringRef> anchor = pm.getOpName();
        anchor && *anchor != ModuleOp::getOperationName())
      return fail(name + " is nested on '" + *anchor + "', expected a module");
    Options options;
    if (failed(options.parseFromString(text)))
      return failure();
    build(pm, options);
    return success();
  };
  registerPassPipeline(name, description, parse,
                       [](auto listOptions) { listOptions(Options()); });
}

static void registerFlags() {
  registerGraphPasses();
  registerConversionPasses();
  registerPass(createCheckSizesPass);
  registerPass(createCheckCastsPass);
  registerCodegenPasses();
  registerCpuCodegenPasses();
  registerGpuCodegenPasses();
  registerPipeline<EmptyPipelineOptions>(
      "qops-from-upstream", "Turn a front end's quantized ops into qops",
      [](OpPassManager &pm, const EmptyPipelineOptions &) {
        buildQopsFromUpstreamPipeline(pm);
      });
  registerPipeline("qops-to-cpu-kernels",
                   "Compile for a CPU, up to contractions with schedules",
                   buildQopsToCpuKernelsPipeline);
  registerPipeline("qops-to-gpu-kernels",
                   "Compile for CUDA, up to contractions with schedules",
                   buildQopsToGpuKernelsPipeline);
  registerPipeline("qops-to-vector",
                   "Compile for a CPU, up to the vector dialect",
                   buildQopsToVectorPipeline);
  registerPipeline("qops-to-llvm", "Compile for a CPU, up to the LLVM dialect",
                   buildQopsToLLVMPipeline);
  registerPipeline("qops-to-gpu", "Compile for CUDA, up to the gpu dialect",
                   buildQopsToGpuPipeline);
  registerPipeline("qops-to-nvvm", "Compile for CUDA, up to the NVVM dialect",
                   buildQopsToNvvmPipeline);
}

void qops::registerPasses() {
  static std::once_flag registered;
  std::call_once(registered, registerFlags);
}

void qops::registerEverything(DialectRegistry &registry) {
  registerDialects(registry);
  registerAllToLLVMIRTranslations(registry);
  registerPasses();
}
