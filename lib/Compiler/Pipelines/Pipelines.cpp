//===- Pipelines.cpp - The CPU and CUDA pipelines -------------------------===//
//
// ## Calling convention
//
// This holds after `--qops-to-vector`, `--qops-to-gpu` and the pipelines that
// go further.
//
// - Arguments and results are the function's boundary tensors, as dense
//   row-major memrefs. Each keeps the attributes of the argument that it is a
//   part of. The last result is [a status](#--qops-assert-to-status). Public
//   functions also get upstream's `_mlir_ciface_` wrapper.
// - Arguments need only their element's alignment. They are never written,
//   except for those marked `qops.cache`, which [become a buffer and a
//   length](#--qops-lower-caches).
// - Each result is an allocation of its own, which the caller frees.
// - A function `@f` with `qops.constant` arguments becomes two. `@f_prepare`
//   takes those arguments, and `@f` takes its results and then the others.
// - CPU code calls the functions of `qops/Runtime/Symbols.h`, which
//   `libQopsRuntime.so` gives to `mlir-runner`, on one thread. After a nonzero
//   status, such a caller leaks the temporaries.
//
// For a GPU there are three more rules:
//
// - Every memref is in device memory, and aligned to 16 bytes. Bare scalars
//   stay on the host.
// - A failed check of device data stores the index of a message in
//   `qops.device_messages` to the global `@qops.status`, and later kernels do
//   nothing. The caller zeroes it before a call and reads it afterwards. It
//   takes precedence over the returned status.
// - After `--qops-to-nvvm` the host code calls the functions of
//   `qops/CudaRuntime/Symbols.h`. It launches kernels by their position in
//   `qops.kernels`, and finds each constant at its offset in `qops.constants`.
//
//===----------------------------------------------------------------------===//

#include "qops/Compiler/Pipelines.h"

#include "CheckSizes.h"
#include "Codegen/GPU/SelectSchedules.h"
#include "PipelineExtras.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToFuncs/MathToFuncs.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "qops/Codegen/CPU/Passes.h"
#include "qops/Codegen/GPU/Passes.h"
#include "qops/Codegen/Library.h"
#include "qops/Codegen/Passes.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::qops;

/// Simplifying regions takes half of the pass's time, and finds work only among
/// the branches between blocks that a user wrote.
static void addCanonicalizer(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass(
      GreedyRewriteConfig()
          .setUseTopDownTraversal(true)
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled)));
}

static void addCleanUp(OpPassManager &pm) {
  addCanonicalizer(pm);
  pm.addPass(createCSEPass());
}

/// With `QOPS_CHECK_STAGES` set, does what a user might between two stages. The
/// tests then check that the results stay the same.
static void endStage(OpPassManager &pm) {
  if (!std::getenv("QOPS_CHECK_STAGES"))
    return;
  pm.addPass(createReparsePass());
  pm.addPass(createCSEPass());
  addCleanUp(pm);
}

void qops::buildQopsFromUpstreamPipeline(OpPassManager &pm) {
  pm.addPass(createLowerTosaPass());
  pm.addPass(createPackSubChannelPass());
  pm.addPass(createRaiseQuantizePass({/*remarks=*/false}));
  pm.addPass(createFuseQdqPass(
      {/*exactOnly=*/false, /*upstreamOnly=*/true, /*remarks=*/false}));
}

static void addGraphPasses(OpPassManager &pm) {
  pm.addPass(createCheckSizesPass());
  pm.addPass(createLowerCachesPass());
  pm.addPass(createInlineCallsPass());
  buildQopsFromUpstreamPipeline(pm);
  pm.addPass(createCheckCastsPass());
  pm.addPass(createFoldParamsPass({/*zeroPoints=*/false, /*remarks=*/false}));
}

/// To contractions and their epilogues, as `linalg.generic`s.
static void addLinalgLowering(OpPassManager &pm, bool keepCheckValues,
                              bool reorderSums = false,
                              bool checkBagsLast = false) {
  // Checks stay assertions until the end, so that they do not split the
  // function into regions that fusion and planning cannot see across.
  pm.addPass(createLowerToLinalgPass(
      {keepCheckValues ? ErrorMode::Values : ErrorMode::Assert,
       /*keepKernelOps=*/true, checkBagsLast}));
  pm.addNestedPass<func::FuncOp>(createGeneralizePass());
  pm.addNestedPass<func::FuncOp>(createExpandMathPass());
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
  pm.addNestedPass<func::FuncOp>(createFuseElementwisePass());
  addCanonicalizer(pm);
  pm.addNestedPass<func::FuncOp>(createSplitLongSumsPass({reorderSums}));
  endStage(pm);
}

/// For the linalg ops that are left once contractions are packed.
static void addReductionNesting(OpPassManager &pm, bool keepLong) {
  pm.addPass(createLinalgGeneralizeNamedOpsPass());
  addCanonicalizer(pm);
  pm.addNestedPass<func::FuncOp>(createNestReductionsPass({keepLong}));
}

static void addBufferization(OpPassManager &pm) {
  addCanonicalizer(pm);
  pm.addNestedPass<func::FuncOp>(createFuseElementwisePass());
  pm.addPass(createSplitPreparePass());
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createDecomposePadsPass());
  addCanonicalizer(pm);
  endStage(pm);
  pm.addPass(createBufferizePass());
  endStage(pm);
  // A slice written in place is copied onto itself, which shows only after CSE.
  addCleanUp(pm);
  addCanonicalizer(pm);
}

static void addMemoryPlanning(OpPassManager &pm, bool useArena = true) {
  if (useArena)
    pm.addNestedPass<func::FuncOp>(createPlanMemoryPass());
  pm.addPass(createFreeBuffersPass());
}

static void addArithExpansion(OpPassManager &pm) {
  arith::ArithExpandOpsPassOptions expand;
  expand.includeBf16 = true;
  pm.addPass(createLowerAffinePass());
  pm.addPass(createOrderZerosPass());
  pm.addPass(arith::createArithExpandOpsPass(expand));
}

static void addHostLowering(OpPassManager &pm, bool usesRuntimeHeap) {
  pm.addPass(createConvertMathToFuncs());
  OpPassManager &functions = pm.nestAny();
  functions.addPass(createExpandViewsAndVectorsPass());
  addArithExpansion(functions);
  pm.addPass(createExportFunctionsPass());
  pm.addPass(createHostToLLVMPass({usesRuntimeHeap}));
}

static void addCpuLinalgLowering(OpPassManager &pm, bool keepCheckValues) {
  addGraphPasses(pm);
  pm.addPass(createConvertLayoutPass({Layout::NHWC, /*remarks=*/false}));
  addLinalgLowering(pm, keepCheckValues);
}

static void addCpuSelection(OpPassManager &pm,
                            const CpuPipelineOptions &options,
                            bool liftWeights) {
  pm.addNestedPass<func::FuncOp>(createFormContractionsPass());
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createCpuSelectSchedulesPass(
      {options.target, options.remarks, liftWeights}));
  endStage(pm);
}

static void addCpuCodegen(OpPassManager &pm, const CpuPipelineOptions &options,
                          const CpuExtras &extras) {
  addCpuSelection(pm, options, extras.liftWeights);
  if (extras.liftWeights)
    pm.addPass(createLiftWeightsPass());
  pm.addPass(createCpuPackOperandsPass({extras.releaseWeights}));
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createBoundRoundingsPass());
  addReductionNesting(pm, /*keepLong=*/false);
  pm.addNestedPass<func::FuncOp>(createInlinePadsPass({/*forCpu=*/true}));
  addBufferization(pm);
  pm.addNestedPass<func::FuncOp>(createFuseBandsPass());
  pm.addNestedPass<func::FuncOp>(createOverwriteResidualsPass());
  pm.addNestedPass<func::FuncOp>(createPrefetchWeightsPass());
  if (extras.profile)
    pm.addPass(createTimeStepsPass());
  pm.addPass(createShareKernelsPass());
  pm.addPass(createCpuEmitKernelsPass());
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createVectorizePass({options.target}));
  pm.addPass(createHoistScratchPass());
  endStage(pm);
  addCleanUp(pm.nest<func::FuncOp>());
  pm.addNestedPass<func::FuncOp>(createUnpackRowsPass());
  // A buffer that a branch on data yields is then allocated in either case.
  if (extras.addDryRuns)
    pm.addNestedPass<func::FuncOp>(bufferization::createBufferHoistingPass());
  addMemoryPlanning(pm, extras.useArena);
  pm.addNestedPass<func::FuncOp>(createPrefetchRowsPass({options.target}));
  if (extras.addDryRuns)
    pm.addPass(createAddDryRunsPass());
  // Each timed step has a number of its own.
  if (!extras.profile)
    pm.addPass(createShareLayersPass());
  pm.addPass(createAssertToStatusPass());
  endStage(pm);
}

static void addVectorLowering(OpPassManager &pm,
                              const CpuPipelineOptions &options,
                              const CpuExtras &extras) {
  addCpuLinalgLowering(pm, extras.keepCheckValues);
  pm.addPass(createAroundForeignOpsPass(
      [&](OpPassManager &steps) { addCpuCodegen(steps, options, extras); }));
  pm.addPass(createEraseUnusedSymbolsPass());
}

void qops::buildCpuPipeline(OpPassManager &pm,
                            const CpuPipelineOptions &options,
                            const CpuExtras &extras) {
  addVectorLowering(pm, options, extras);
  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(
      createSelectInstructionsPass({options.target, options.emulate}));
  // The instructions of a tile repeat their broadcasts.
  functions.addPass(createCSEPass());
  addCanonicalizer(functions);
  pm.addPass(createOutlineKernelsPass());
  addHostLowering(pm, /*usesRuntimeHeap=*/true);
  pm.addPass(createLaunchKernelsPass());
}

void qops::buildQopsToCpuKernelsPipeline(OpPassManager &pm,
                                         const CpuPipelineOptions &options) {
  addCpuLinalgLowering(pm, /*keepCheckValues=*/false);
  pm.addPass(createAroundForeignOpsPass([&](OpPassManager &steps) {
    addCpuSelection(steps, options, /*liftWeights=*/false);
  }));
  addCanonicalizer(pm);
}

void qops::buildQopsToVectorPipeline(OpPassManager &pm,
                                     const CpuPipelineOptions &options) {
  addVectorLowering(pm, options, {});
}

void qops::buildQopsToLLVMPipeline(OpPassManager &pm,
                                   const CpuPipelineOptions &options) {
  buildCpuPipeline(pm, options, {});
}

static void addGpuLinalgLowering(OpPassManager &pm,
                                 const CudaPipelineOptions &options,
                                 bool keepCheckValues) {
  addGraphPasses(pm);
  pm.addPass(createGpuChooseLayoutPass({options.dp4a}));
  addLinalgLowering(pm, keepCheckValues, options.reorderSums,
                    /*checkBagsLast=*/true);
}

static void addGpuSelection(OpPassManager &pm,
                            const CudaPipelineOptions &options,
                            const CudaExtras &extras) {
  pm.addNestedPass<func::FuncOp>(createFormContractionsPass());
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createGpuSelectSchedulesPass(
      {options.chip, options.dp4a, options.reorderSums, options.tuning},
      extras.tuning));
  endStage(pm);
}

static void addGpuCodegen(OpPassManager &pm, const CudaPipelineOptions &options,
                          const CudaExtras &extras) {
  addGpuSelection(pm, options, extras);
  pm.addPass(createGpuPackOperandsPass({extras.releaseWeights}));
  endStage(pm);
  addReductionNesting(pm, /*keepLong=*/true);
  pm.addNestedPass<func::FuncOp>(createInlinePadsPass());
  pm.addNestedPass<func::FuncOp>(createGpuInlineProducersPass());
  addBufferization(pm);
  pm.addPass(createGpuEmitKernelsPass());
  endStage(pm);
  pm.addNestedPass<func::FuncOp>(createGpuDistributePass());
  endStage(pm);
  addCleanUp(pm);
  pm.addPass(createGpuPlaceScalarsPass());
  addCleanUp(pm);
  pm.addPass(createGpuMergeLaunchesPass());
  addCleanUp(pm);
  pm.addPass(createGpuOutlineKernelsPass({options.chip}));
  addCleanUp(pm);
  addMemoryPlanning(pm);
  // Deallocation copies a result that it cannot prove to own.
  pm.addNestedPass<func::FuncOp>(createGpuDistributePass());
  pm.addPass(createGpuOutlineKernelsPass({options.chip}));
  pm.addNestedPass<gpu::GPUModuleOp>(createGpuAlignAccessesPass());
  pm.addPass(createShareLayersPass());
  pm.addPass(createAssertToStatusPass());
  endStage(pm);
}

static void addGpuLowering(OpPassManager &pm,
                           const CudaPipelineOptions &options,
                           const CudaExtras &extras) {
  addGpuLinalgLowering(pm, options, extras.keepCheckValues);
  pm.addPass(createAroundForeignOpsPass(
      [&](OpPassManager &steps) { addGpuCodegen(steps, options, extras); }));
  pm.addNestedPass<func::FuncOp>(createGpuAllocateOnDevicePass());
  pm.addPass(createEraseUnusedSymbolsPass());
}

void qops::buildCudaPipeline(OpPassManager &pm,
                             const CudaPipelineOptions &options,
                             const CudaExtras &extras) {
  addGpuLowering(pm, options, extras);
  pm.addNestedPass<gpu::GPUModuleOp>(createGpuSelectInstructionsPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  addArithExpansion(pm);
  pm.addPass(createConvertVectorToSCFPass());
  pm.addPass(createGpuFlattenArgumentsPass());

  // Ahead of the conversion to NVVM, which would call libdevice for them.
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertNVGPUToNVVMPass());
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createArithToLLVMConversionPass());
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  kernels.addPass(createConvertNVVMToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());

  pm.addPass(createGpuCallRuntimePass());
  addHostLowering(pm, /*usesRuntimeHeap=*/false);
}

void qops::buildGpuContractionsPipeline(OpPassManager &pm,
                                        const CudaPipelineOptions &options) {
  addGpuLinalgLowering(pm, options, /*keepCheckValues=*/true);
  pm.addPass(createAroundForeignOpsPass([](OpPassManager &steps) {
    steps.addNestedPass<func::FuncOp>(createFormContractionsPass());
  }));
}

void qops::buildQopsToGpuKernelsPipeline(OpPassManager &pm,
                                         const CudaPipelineOptions &options) {
  addGpuLinalgLowering(pm, options, /*keepCheckValues=*/false);
  pm.addPass(createAroundForeignOpsPass(
      [&](OpPassManager &steps) { addGpuSelection(steps, options, {}); }));
  addCanonicalizer(pm);
}

void qops::buildQopsToGpuPipeline(OpPassManager &pm,
                                  const CudaPipelineOptions &options) {
  addGpuLowering(pm, options, {});
}

void qops::buildQopsToNvvmPipeline(OpPassManager &pm,
                                   const CudaPipelineOptions &options) {
  buildCudaPipeline(pm, options, {});
}
