//===- OutlineKernels.cpp - From launches to a module of kernels ----------===//
//
// Each `gpu.launch` becomes a `gpu.launch_func`, and equal launches share one
// kernel. Constants and views move into the kernel, so that it takes whole
// buffers and knows how its accesses are aligned.
//
//===----------------------------------------------------------------------===//

#include "Codegen/Common/Regions.h"
#include "Codegen/Common/TargetOption.h"
#include "Footprint.h"
#include "Launches.h"
#include "PassDialects.h"
#include "mlir/Dialect/GPU/Utils/GPUUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "qops/Target/CudaChip.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUOUTLINEKERNELSPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

constexpr StringLiteral kKernelModuleName = "qops_kernels";

static bool shouldSink(Operation *op) {
  return op && (op->hasTrait<OpTrait::ConstantLike>() ||
                isa<memref::CastOp, memref::CollapseShapeOp, memref::DimOp,
                    memref::ExpandShapeOp, memref::SubViewOp>(op));
}

static void sinkViews(gpu::LaunchOp launch) {
  for (bool changed = true; std::exchange(changed, false);) {
    // Not by the lists of uses: that of a constant spans all launches.
    llvm::MapVector<Value, SmallVector<OpOperand *>> used;
    visitUsedValuesDefinedAbove(launch->getRegions(), [&](OpOperand *use) {
      used[use->get()].push_back(use);
    });
    for (auto &[value, uses] : used) {
      Operation *op = value.getDefiningOp();
      // Sink a `memref.dim` only if its buffer is passed anyway.
      if (!shouldSink(op) ||
          (isa<memref::DimOp>(op) && !used.contains(op->getOperand(0))))
        continue;
      auto b = OpBuilder::atBlockBegin(&launch.getBody().front());
      Value copy = b.clone(*op)->getResult(0);
      for (OpOperand *use : uses)
        use->set(copy);
      changed = true;
    }
  }
}

/// Whether no two of the buffers can alias, unless both are only read.
static bool areDistinct(ValueRange arguments) {
  return llvm::all_of(arguments, [](Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    if (!isa<MemRefType>(value.getType()))
      return true;
    if (!argument)
      return isa<memref::AllocOp, memref::GetGlobalOp>(value.getDefiningOp());
    auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
    return function && function.isPublic() &&
           argument.getOwner()->isEntryBlock();
  });
}

/// The buffers that threads may hand to each other at a barrier. LLVM assumes
/// that a barrier does not touch a `noalias` buffer.
static SmallPtrSet<RootBuffer, 8> findExchanged(gpu::LaunchOp launch) {
  if (!anyOpIn(launch, llvm::IsaPred<gpu::BarrierOp>))
    return {};
  return Footprint::of(launch).writes;
}

namespace {
class Outliner {
public:
  explicit Outliner(gpu::GPUModuleOp module) : symbols(module) {}

  void outline(gpu::LaunchOp launch);

private:
  gpu::GPUFuncOp share(gpu::GPUFuncOp kernel);

  SymbolTable symbols;
  llvm::StringMap<SmallVector<gpu::GPUFuncOp>> kernelsByName;
};
} // namespace

/// Adds `kernel` to the module, or erases it and returns an existing equal one.
gpu::GPUFuncOp Outliner::share(gpu::GPUFuncOp kernel) {
  SmallVector<gpu::GPUFuncOp> &namesakes = kernelsByName[kernel.getName()];
  for (gpu::GPUFuncOp other : namesakes)
    if (other.getFunctionType() == kernel.getFunctionType() &&
        other.getArgAttrsAttr() == kernel.getArgAttrsAttr() &&
        other.getKnownBlockSize() == kernel.getKnownBlockSize() &&
        other.getKnownGridSize() == kernel.getKnownGridSize() &&
        OperationEquivalence::isRegionEquivalentTo(
            &other.getBody(), &kernel.getBody(),
            OperationEquivalence::IgnoreLocations)) {
      kernel.erase();
      return other;
    }
  namesakes.push_back(kernel);
  symbols.insert(kernel);
  return kernel;
}

void Outliner::outline(gpu::LaunchOp launch) {
  sinkViews(launch);
  SmallPtrSet<RootBuffer, 8> exchanged = findExchanged(launch);
  SmallVector<Value> arguments;
  gpu::GPUFuncOp kernel = outlineKernelFunc(
      launch, launch->getAttrOfType<StringAttr>(kKernelAttrName), arguments);
  OpBuilder b(launch);
  // Without this, `ptxas` would spill registers to fit more blocks.
  kernel->setDiscardableAttr(
      NVVM::NVVMDialect::getMinctasmAttrName(),
      b.getI32IntegerAttr(launch->hasAttr(kWaitsAttrName) ? 2 : 1));
  Attribute persistent = launch->getAttr(kPersistentAttrName);
  if (persistent)
    kernel.removeKnownGridSizeAttr();
  if (areDistinct(arguments) && !exchanged.contains(getUnknownRoot()))
    for (auto [index, argument] : llvm::enumerate(arguments))
      if (isa<MemRefType>(argument.getType()) &&
          !exchanged.contains(findRoot(argument)))
        kernel.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                          b.getUnitAttr());
  auto call = gpu::LaunchFuncOp::create(
      b, launch.getLoc(), share(kernel), launch.getGridSizeOperandValues(),
      launch.getBlockSizeOperandValues(), launch.getDynamicSharedMemorySize(),
      arguments);
  if (persistent)
    call->setDiscardableAttr(kPersistentAttrName, persistent);
  launch.erase();
}

/// Refuses what cannot be compiled for a GPU, such as a call that would hand
/// device memory to host code.
static LogicalResult checkHostCode(ModuleOp module) {
  SymbolTable symbols(module);
  WalkResult result = module.walk([&](Operation *op) -> WalkResult {
    auto call = dyn_cast<func::CallOp>(op);
    auto global = dyn_cast<memref::GlobalOp>(op);
    if (call && op->getParentOfType<gpu::LaunchOp>())
      return op->emitOpError(
          "cannot be compiled for a GPU: a kernel can call no function");
    auto callee =
        call ? symbols.lookup<func::FuncOp>(call.getCallee()) : nullptr;
    if (callee && callee.isExternal() && !callee->hasAttr(kForeignAttrName) &&
        llvm::any_of(
            llvm::concat<const Type>(call.getCalleeType().getInputs(),
                                     call.getCalleeType().getResults()),
            llvm::IsaPred<BaseMemRefType>))
      return op->emitOpError(
          "cannot be compiled for a GPU: an external function cannot take or "
          "return a tensor on the device");
    if (global && !findStateOffset(global.getName()) &&
        !global.getConstantInitValue())
      return op->emitOpError(
          "cannot be compiled for a GPU: a global must be constant");
    auto kernels = dyn_cast<gpu::GPUModuleOp>(op);
    if ((kernels && kernels.getName() != kKernelModuleName) ||
        (isa<gpu::LaunchOp>(op) && !op->hasAttr(kKernelAttrName)))
      return op->emitOpError(
          "cannot be compiled together with the kernels of qops");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static gpu::GPUModuleOp getKernelModule(ModuleOp module, const CudaChip &chip) {
  if (auto existing = module.getOps<gpu::GPUModuleOp>(); !existing.empty())
    return *existing.begin();
  OpBuilder b(module.getContext());
  Attribute target = NVVM::NVVMTargetAttr::get(
      b.getContext(), /*optLevel=*/3, CudaChip::kTriple, chip.name,
      "+ptx" + std::to_string(chip.ptxVersion));
  auto kernels = gpu::GPUModuleOp::create(b, module.getLoc(), kKernelModuleName,
                                          ArrayRef<Attribute>(target));
  SymbolTable(module).insert(kernels);
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  b.getUnitAttr());
  return kernels;
}

namespace {
/// Upstream's deallocation refuses an op that does not state its effects.
struct LaunchEffects
    : MemoryEffectOpInterface::ExternalModel<LaunchEffects, gpu::LaunchFuncOp> {
  static void
  getEffects(Operation *,
             SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
};

struct GpuOutlineKernelsPass
    : qops::impl::GpuOutlineKernelsPassBase<GpuOutlineKernelsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.addExtension(+[](MLIRContext *context, gpu::GPUDialect *) {
      gpu::LaunchFuncOp::attachInterface<LaunchEffects>(*context);
    });
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<CudaChip> target = lookupTarget<CudaChip>(chip, module);
    if (failed(target) || failed(checkHostCode(module)))
      return signalPassFailure();
    Outliner outliner(getKernelModule(module, *target));
    for (auto function : module.getOps<func::FuncOp>())
      function.walk([&](gpu::LaunchOp launch) { outliner.outline(launch); });
  }
};
} // namespace
