//===- netc.cpp - A small compiler with qops as one stage -----------------===//
//
//   netc model.mlir run 0 1 2 255                runs @main on one row
//   netc model.mlir linalg|kernels|vector|gpu    stops there, and prints the IR
//
//===----------------------------------------------------------------------===//

#include "Net.h"
#include "Reschedule.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "qops/Compiler/Executable.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Compiler/Registration.h"
#include "qops/Conversion/Passes.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

/// Lets qops select its schedules, and changes them. Whatever runs next, a
/// pipeline or a compile, keeps them.
static void addScheduling(PassManager &passes,
                          const qops::CpuPipelineOptions &options) {
  qops::buildQopsToCpuKernelsPipeline(passes, options);
  passes.addPass(net::createReschedulePass());
}

/// `net.square` is still there afterwards, for our own later stages.
static LogicalResult lowerAndPrint(ModuleOp module, StringRef stage) {
  PassManager passes(module.getContext());
  if (stage == "linalg") {
    passes.addPass(qops::createLowerToLinalgPass());
  } else if (stage == "kernels" || stage == "vector") {
    qops::CpuPipelineOptions options;
    options.target = "avx2";
    addScheduling(passes, options);
    if (stage == "vector")
      qops::buildQopsToVectorPipeline(passes, options);
  } else if (stage == "gpu") {
    qops::CudaPipelineOptions options;
    options.chip = "sm_80";
    qops::buildQopsToGpuPipeline(passes, options);
  } else {
    llvm::errs() << "error: unknown stage '" << stage << "'\n";
    return failure();
  }
  if (failed(passes.run(module)))
    return failure();
  module.print(llvm::outs());
  return success();
}

static void compileAndRun(ModuleOp module, ArrayRef<float> row) {
  llvm::ExitOnError check("error: ");
  qops::SourceModule source = check(qops::SourceModule::copyOf(module));
  auto function = check(qops::Executable::compile(source, {"host"}));
  int64_t shape[] = {1, static_cast<int64_t>(row.size())};
  qops::ArrayView input{qops::DType::F32, shape, row.data()};
  SmallVector<qops::OwnedArray> outputs;
  check(function->run(input, outputs));

  for (const qops::OwnedArray &output : outputs) {
    if (output.dtype != qops::DType::F32)
      check(llvm::createStringError("can print only f32 results"));
    for (float value : ArrayRef(static_cast<const float *>(output.data),
                                output.view().getNumElements()))
      llvm::outs() << llvm::format("%g\n", value);
  }
}

int main(int argc, char **argv) {
  if (argc < 3) {
    llvm::errs()
        << "usage: netc FILE linalg|kernels|vector|gpu|run NUMBER...\n";
    return 1;
  }
  DialectRegistry registry;
  qops::registerEverything(registry);
  registry.insert<net::NetDialect>();
  MLIRContext context(registry);

  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto module = parseSourceFile<ModuleOp>(argv[1], sources, &context);
  if (!module)
    return 1;
  net::lowerToQops(*module);
  if (StringRef(argv[2]) != "run")
    return failed(lowerAndPrint(*module, argv[2]));

  SmallVector<float> row;
  for (const char *number : ArrayRef(argv + 3, argv + argc))
    if (!llvm::to_float(number, row.emplace_back())) {
      llvm::errs() << "error: '" << number << "' is no number\n";
      return 1;
    }
  net::lowerToArith(*module);
  PassManager passes(&context);
  addScheduling(passes, {});
  if (failed(passes.run(*module)))
    return 1;
  compileAndRun(*module, row);
}
