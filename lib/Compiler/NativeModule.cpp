//===- NativeModule.cpp - From qops to machine code -----------------------===//

#include "NativeModule.h"

#include "AllocationSizes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Constants.h"
#include "qops/Runtime/FloatEnvironment.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Up to a few vectors, LLVM may profit from seeing a constant's value.
constexpr size_t kLargestVisibleConstant = 256;

/// The pipeline has already chosen tiles, vectors and unrolling to fit the
/// register file. LLVM's own choices would cost time and cause spills.
static llvm::PipelineTuningOptions getTuning() {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.SLPVectorization = false;
  tuning.LoopUnrolling = false;
  return tuning;
}

static Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const CpuTarget &target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
  llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    return createStringError("this LLVM cannot generate code for '" +
                             target.name + "': " + problem);
  llvm::TargetOptions options;
  // Never contracts a multiply and an add. `Strict` would also split the
  // `fmuladd` that `vector.fma` becomes.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.cpu, target.getFeatureString(), options, llvm::Reloc::PIC_,
      llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

/// Turns the large constant globals of `module` into external symbols.
static LogicalResult extractWeights(ModuleOp module, Weights &weights) {
  std::vector<ConstantData> contents;
  size_t total = 0;
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    std::optional<ConstantData> data;
    if (global.getConstant())
      data = ConstantData::of(global.getValueOrNull());
    if (!data || data->getBytes().size() <= kLargestVisibleConstant)
      continue;
    size_t size = data->getBytes().size();
    weights.symbols.push_back({global.getName().str(), total, size});
    contents.push_back(std::move(*data));
    total += llvm::alignTo(size, runtime::kAlignment);
    global.removeValueAttr();
    global.setLinkage(LLVM::Linkage::External);
    global.setDsoLocal(false);
    global.setAlignment(runtime::kAlignment);
  }
  weights.block = runtime::allocateBlock(total);
  if (!weights.block)
    return module.emitError()
           << "out of memory allocating " << total << " bytes for the weights";
  for (auto [symbol, data] : llvm::zip_equal(weights.symbols, contents))
    llvm::copy(data.getBytes(), weights.getData(symbol));
  return success();
}

static LogicalResult describePackings(ModuleOp module, NativeModule &native) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    auto interface = PreparedInterface::lookup(module, function.getName());
    if (!interface)
      continue;
    NativeModule::Packing &packing = native.packings[function.getName()];
    packing.key = interface->key;
    for (RankedTensorType type : interface->types) {
      std::optional<DType> dtype = getDType(type.getElementType());
      if (!dtype)
        return function.emitError() << "cannot keep a prepared " << type;
      packing.arrays.push_back({*dtype, llvm::to_vector(type.getShape())});
    }
  }
  return success();
}

static LogicalResult runPipeline(ModuleOp module, const CpuTarget &target,
                                 bool emulate) {

  CpuPipelineOptions options;
  options.target = target.name;
  options.emulate = emulate;
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  // These do nothing unless a tool has registered MLIR's debugging flags.
  (void)applyPassManagerCLOptions(passes);
  applyDefaultTimingPassManagerCLOptions(passes);
  buildQopsToLLVMPipeline(passes, options);
  if (failed(passes.run(module)))
    return failure();
  WalkResult leftover = module.getBody()->walk([](Operation *op) -> WalkResult {
    if (isa_and_present<LLVM::LLVMDialect, BuiltinDialect>(op->getDialect()))
      return WalkResult::advance();
    return op->emitOpError("cannot be compiled for a CPU");
  });
  return failure(leftover.wasInterrupted());
}

Expected<NativeModule> NativeModule::lower(SourceModule source,
                                           const CpuTarget &target,
                                           bool emulate) {
  NativeModule native;
  native.target = target;
  if (emulate)
    if (Error error = CpuTarget::lookup("host").moveInto(native.target))
      return error;
  if (Error error = createMachine(native.target).moveInto(native.machine))
    return error;
  native.context = std::make_unique<llvm::LLVMContext>();
  llvm::DataLayout layout = native.machine->createDataLayout();

  if (Error error = source.transform([&](ModuleOp module) {
        if (failed(runPipeline(module, target, emulate)) ||
            failed(extractWeights(module, native.weights)) ||
            failed(describePackings(module, native)))
          return failure();
        if (auto messages = module->getAttrOfType<ArrayAttr>(kMessagesAttrName))
          for (StringRef message : messages.getAsValueRange<StringAttr>())
            native.messages.push_back(message.str());
        Builder builder(module);
        module->setAttr(
            LLVM::LLVMDialect::getDataLayoutAttrName(),
            builder.getStringAttr(layout.getStringRepresentation()));
        module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                        builder.getStringAttr(native.target.triple));
        native.ir = translateModuleToLLVMIR(module, *native.context, "qops");
        return success(native.ir != nullptr);
      }))
    return error;
  saturateAllocationSizes(*native.ir);
  return native;
}

void NativeModule::optimize() {
  // LLVM folds some constants with this machine's arithmetic.
  runtime::DefaultFloatEnvironment environment;
  std::string vectorBits = std::to_string(target.vectorBits);
  for (llvm::Function &function : *ir) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.cpu);
    function.addFnAttr("tune-cpu", target.tuneCpu);
    function.addFnAttr("target-features", target.getFeatureString());
    // Or x86 would split each 512-bit vector in two.
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    function.setDoesNotThrow();
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(machine.get(), getTuning());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(*ir, modules);
}

Expected<SmallVector<char, 0>> NativeModule::emit(llvm::CodeGenFileType kind) {
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream os(bytes);
  {
    // The printer finishes its output when it is destroyed.
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(passes, os, nullptr, kind))
      return createStringError("this LLVM cannot emit code for '" +
                               target.name + "'");
    passes.run(*ir);
  }
  return bytes;
}
