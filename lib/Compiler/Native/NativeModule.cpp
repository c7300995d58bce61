//===- NativeModule.cpp - From qops to machine code -----------------------===//

#include "NativeModule.h"

#include "AllocationSizes.h"
#include "BFloatRounding.h"
#include "Compiler/Source/Blobs.h"
#include "LLVMBackend.h"
#include "Lowering.h"
#include "Threads.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "qops/Codegen/Library.h"
#include "qops/Codegen/Passes.h"
#include "qops/Codegen/Prepared.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

/// Up to a few vectors, LLVM may profit from seeing a constant's value.
constexpr size_t kLargestVisibleConstant = 256;
constexpr size_t kLeastBytesForThreads = 4 << 20;

/// Turns the large constant globals of `module` into external symbols.
static LogicalResult extractWeights(ModuleOp module, Weights &weights) {
  std::vector<ConstantMove> moves;
  size_t total = 0;
  for (auto global : module.getOps<LLVM::GlobalOp>()) {
    std::optional<ConstantData> data;
    if (global.getConstant())
      data = ConstantData::of(global.getValueOrNull());
    if (!data || data->getBytes().size() <= kLargestVisibleConstant)
      continue;
    size_t size = data->getBytes().size();
    weights.symbols.push_back({global.getName().str(), total, size});
    moves.push_back({global.getValueOrNull(), nullptr});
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
  for (auto [symbol, move] : llvm::zip_equal(weights.symbols, moves))
    move.destination = weights.getData(symbol);
  // Most of the time goes into faulting the block's pages in.
  std::optional<ContextThreads> threads;
  if (total >= kLeastBytesForThreads)
    threads.emplace(module.getContext());
  moveConstants(module, moves);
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

static void copyLifted(ModuleOp module, NativeModule &native) {
  auto lifted = module->getAttrOfType<DictionaryAttr>(kLiftedAttrName);
  for (NamedAttribute function :
       lifted ? lifted.getValue() : ArrayRef<NamedAttribute>())
    for (auto value :
         cast<ArrayAttr>(function.getValue()).getAsRange<ElementsAttr>()) {
      ConstantData data = *ConstantData::of(value);
      native.lifted[function.getName()].push_back(
          {{*getDType(value.getElementType()),
            llvm::to_vector(value.getShapedType().getShape()),
            /*isScalar=*/false, /*isConstant=*/true},
           {data.getBytes().begin(), data.getBytes().end()}});
    }
}

Expected<NativeModule> NativeModule::create(const CpuTarget &target) {
  NativeModule native;
  native.target = target;
  if (Error error =
          createMachine(target.triple, target.cpu, target.getFeatureString())
              .moveInto(native.machine))
    return error;
  native.context = std::make_unique<llvm::LLVMContext>();
  return native;
}

LogicalResult NativeModule::translate(ModuleOp module) {
  if (failed(describePackings(module, *this)))
    return failure();
  copyLifted(module, *this);
  messages = getStrings(module, kMessagesAttrName);
  if (auto listed = module->getAttrOfType<ArrayAttr>(kStepsAttrName))
    for (auto step : listed.getAsRange<ArrayAttr>())
      steps.push_back({cast<StringAttr>(step[0]).str(),
                       cast<StringAttr>(step[1]).str(),
                       cast<BoolAttr>(step[2]).getValue()});
  ir = translateModule(module, *context, *machine);
  return success(ir != nullptr);
}

Expected<NativeModule> NativeModule::lower(SourceModule source,
                                           const CpuTarget &machine,
                                           const CpuPipelineOptions &options,
                                           CpuExtras extras) {
  extras.keepCheckValues = extras.releaseWeights = true;
  Expected<NativeModule> native = create(machine);
  if (!native)
    return native;
  auto buildPipeline = [&](OpPassManager &pm) {
    buildCpuPipeline(pm, options, extras);
  };
  if (Error error = source.transform([&](ModuleOp module) {
        return success(succeeded(lowerToLLVM(module, buildPipeline, "a CPU")) &&
                       succeeded(extractWeights(module, native->weights)) &&
                       succeeded(native->translate(module)));
      }))
    return error;
  saturateAllocationSizes(*native->ir);
  return native;
}

void NativeModule::optimize() {
  std::string vectorBits = std::to_string(target.vectorBits);
  for (llvm::Function &function : *ir) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.cpu);
    function.addFnAttr("tune-cpu", target.tuneCpu);
    function.addFnAttr("target-features", target.getFeatureString());
    // Without this, x86 would split each 512-bit vector in two.
    function.addFnAttr("prefer-vector-width", vectorBits);
    function.addFnAttr("min-legal-vector-width", vectorBits);
    function.setDoesNotThrow();
  }

  optimizeModule(*ir, *machine);
  defineBFloatRounding(*ir);
}

Expected<std::string> NativeModule::emit(llvm::CodeGenFileType kind) {
  return emitModule(*ir, *machine, kind);
}
