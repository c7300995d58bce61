//===- CudaModule.cpp - From qops to PTX and its host code ----------------===//

#include "CudaModule.h"

#include "Compiler/Source/Blobs.h"
#include "LLVMBackend.h"
#include "Lowering.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "qops/Builders/ScalarBuilder.h"
#include "qops/Codegen/GPU/Passes.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

/// The bytes of a constant that `ConstantData` does not hold: `i1`s, say.
static std::vector<char> spreadElements(DenseIntElementsAttr value) {
  size_t width = getStorageBytes(value.getElementType());
  std::vector<char> bytes(width * value.size());
  for (auto [index, element] : llvm::enumerate(value.getValues<APInt>()))
    llvm::StoreIntToMemory(element.zext(8 * width),
                           reinterpret_cast<uint8_t *>(&bytes[index * width]),
                           width);
  return bytes;
}

static LogicalResult gatherConstants(ModuleOp module,
                                     std::vector<char> &block) {
  releaseUnusedBlobs(module);
  for (auto entry : module->getAttrOfType<ArrayAttr>(kConstantsAttrName)
                        .getAsRange<ArrayAttr>()) {
    auto value = cast<ElementsAttr>(entry[1]);
    block.resize(cast<IntegerAttr>(entry[0]).getInt());
    auto integers = dyn_cast<DenseIntElementsAttr>(value);
    if (std::optional<ConstantData> data = ConstantData::of(value))
      llvm::append_range(block, data->getBytes());
    else if (integers && llvm::isInt<32>(integers.size()))
      llvm::append_range(block, spreadElements(integers));
    else
      return module.emitError()
             << "cannot put a constant " << value.getType() << " on a GPU";
  }
  module->removeAttr(kConstantsAttrName);
  releaseUnusedBlobs(module);
  return success();
}

static Expected<std::string> emitPtx(llvm::Module &kernels,
                                     llvm::TargetMachine &machine) {
  for (llvm::Function &function : kernels) {
    // This turns off LLVM's own merging of accesses, which would read a fourth
    // word beyond a buffer of three.
    if (!function.isDeclaration())
      function.addFnAttr(llvm::Attribute::NoImplicitFloat);
    // LLVM does not know that it must not move these under a thread's branch.
    if (function.getName().starts_with("llvm.nvvm.mma"))
      function.setConvergent();
  }
  optimizeModule(kernels, machine);
  return emitModule(kernels, machine, llvm::CodeGenFileType::AssemblyFile);
}

Expected<CudaModule>
CudaModule::lower(SourceModule source, const CudaChip &chip, bool dp4a,
                  bool reorderSums, std::shared_ptr<const TuningFile> tuning) {
  Expected<CpuTarget> cpu = CpuTarget::lookup(
      llvm::Triple(LLVM_HOST_TRIPLE).isX86() ? "x86-64" : "aarch64");
  Expected<NativeModule> host =
      cpu ? NativeModule::create(*cpu) : cpu.takeError();
  if (!host)
    return host.takeError();
  auto machine = createMachine(CudaChip::kTriple, chip.name,
                               "+ptx" + std::to_string(chip.ptxVersion));
  if (!machine)
    return machine.takeError();

  CudaPipelineOptions options;
  options.chip = chip.name.str();
  options.dp4a = dp4a;
  options.reorderSums = reorderSums;
  auto buildPipeline = [&](OpPassManager &pm) {
    buildCudaPipeline(
        pm, options,
        {/*keepCheckValues=*/true, /*releaseWeights=*/true, tuning});
  };
  CudaModule result{std::move(*host), {}, {}, {}, {}};
  std::unique_ptr<llvm::Module> kernels;
  if (Error error = source.transform([&](ModuleOp module) {
        if (failed(lowerToLLVM(module, buildPipeline, "a GPU")) ||
            failed(gatherConstants(module, result.constants)))
          return failure();
        result.kernels = getStrings(module, kKernelsAttrName);
        result.deviceMessages = getStrings(module, kDeviceMessagesAttrName);
        gpu::GPUModuleOp device = *module.getOps<gpu::GPUModuleOp>().begin();
        kernels = translateModule(device, *result.host.context, **machine);
        device.erase();
        return kernels ? result.host.translate(module) : failure();
      }))
    return error;
  if (Error error = emitPtx(*kernels, **machine).moveInto(result.ptx))
    return error;
  return result;
}
