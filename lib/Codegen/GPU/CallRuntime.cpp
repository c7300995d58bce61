//===- CallRuntime.cpp - The host's side of a CUDA module -----------------===//
//
// Allocations, copies and launches become calls of CudaRuntime/Symbols.h, and
// globals become offsets in the block of constants. Upstream's own lowering
// loads each module at start-up into one context, and aborts on an error.
//
//===----------------------------------------------------------------------===//

#include "Descriptors.h"
#include "Launches.h"
#include "PassDialects.h"
#include "TensorMaps.h"
#include "qops/CudaRuntime/Symbols.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUCALLRUNTIMEPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

/// The same alignment as the runtime's allocations.
constexpr int64_t kConstantAlignment = 256;

namespace {
class RuntimeCaller {
public:
  explicit RuntimeCaller(ModuleOp module)
      : module(module), symbols(module), converter(module.getContext()),
        b(module.getLoc(), module.getContext()),
        pointerType(b.getType<LLVM::LLVMPointerType>()) {}

  void run();

private:
  Value call(StringRef name, Type result, ValueRange arguments = {});
  Value getWord(Value value) { return b.convert(value, b.getI64Type()); }
  Value getBytes(MemRefType type, ArrayRef<Value> sizes);
  void replaceByDense(Operation *op, Value pointer, ArrayRef<Value> sizes);
  SmallVector<Value> getSizes(MemRefType type, ValueRange dynamicSizes);

  void lower(gpu::AllocOp op);
  void lower(gpu::DeallocOp op);
  void lower(gpu::MemcpyOp op);
  void lower(gpu::LaunchFuncOp op);
  void lower(memref::GetGlobalOp op);
  void lower(nvgpu::TmaCreateDescriptorOp op);
  Value allocateWords(Operation *user, int64_t count);
  void passByValue(gpu::LaunchFuncOp launch, unsigned index);

  ModuleOp module;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  ScalarBuilder b;
  Type pointerType;
  llvm::MapVector<Attribute, int64_t> kernelNumbers;
  llvm::StringMap<int64_t> constantOffsets;
};
} // namespace

Value RuntimeCaller::call(StringRef name, Type result, ValueRange arguments) {
  auto callee = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder detached(b.getContext());
    callee = LLVM::LLVMFuncOp::create(
        detached, module.getLoc(), name,
        LLVM::LLVMFunctionType::get(result ? result
                                           : b.getType<LLVM::LLVMVoidType>(),
                                    llvm::to_vector(arguments.getTypes())));
    symbols.insert(callee);
  }
  return LLVM::CallOp::create(b, callee, arguments).getResult();
}

/// The largest unsigned number if the product overflows.
Value RuntimeCaller::getBytes(MemRefType type, ArrayRef<Value> sizes) {
  Value bytes = getWord(b.index(getStorageBytes(type.getElementType())));
  for (Value size : sizes) {
    auto product = arith::MulUIExtendedOp::create(b, bytes, getWord(size));
    bytes = b.select(b.equal(product.getHigh(), b.like(bytes, 0)),
                     product.getLow(), b.like(bytes, -1));
  }
  return bytes;
}

SmallVector<Value> RuntimeCaller::getSizes(MemRefType type,
                                           ValueRange dynamicSizes) {
  auto next = dynamicSizes.begin();
  SmallVector<Value> sizes;
  for (int64_t size : type.getShape())
    sizes.push_back(ShapedType::isDynamic(size) ? *next++ : b.index(size));
  return sizes;
}

void RuntimeCaller::replaceByDense(Operation *op, Value pointer,
                                   ArrayRef<Value> sizes) {
  Value result = op->getResult(0);
  result.replaceAllUsesWith(
      makeMemRef(b, converter, cast<MemRefType>(result.getType()), pointer,
                 MemRefLayout::getDense(b, sizes)));
}

void RuntimeCaller::lower(gpu::AllocOp op) {
  SmallVector<Value> sizes = getSizes(op.getType(), op.getDynamicSizes());
  replaceByDense(
      op, call("qopsCudaAllocate", pointerType, getBytes(op.getType(), sizes)),
      sizes);
}

void RuntimeCaller::lower(gpu::DeallocOp op) {
  call("qopsCudaFree", {},
       getDescriptor(b, converter, op.getMemref()).allocatedPtr(b, b.getLoc()));
}

/// The only copies are those of one scalar to the host; see PlaceScalars.cpp.
void RuntimeCaller::lower(gpu::MemcpyOp op) {
  Value host =
      getDescriptor(b, converter, op.getDst()).alignedPtr(b, b.getLoc());
  Value device =
      getDescriptor(b, converter, op.getSrc()).alignedPtr(b, b.getLoc());
  call("qopsCudaDownload", {},
       {host, device, getBytes(op.getSrc().getType(), {})});
}

/// On the stack, and aligned for a tensor map.
Value RuntimeCaller::allocateWords(Operation *user, int64_t count) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&user->getParentOfType<func::FuncOp>().front());
  return LLVM::AllocaOp::create(b, pointerType, b.getI64Type(), b.i32(count),
                                kQopsTensorMapAlignment);
}

void RuntimeCaller::lower(nvgpu::TmaCreateDescriptorOp op) {
  Value tensor = op.getTensor();
  while (auto unranked = tensor.getDefiningOp<memref::CastOp>())
    tensor = unranked.getSource();
  auto type = cast<MemRefType>(tensor.getType());
  MemRefDescriptor descriptor = getDescriptor(b, converter, tensor);
  // The fields of a `QopsTensorMap`.
  SmallVector<Value> fields = {b.index(type.getRank())};
  for (int64_t dim = type.getRank() - 1; dim >= type.getRank() - 4; --dim)
    fields.push_back(dim < 0 ? b.index(1)
                             : descriptor.size(b, b.getLoc(), dim));
  llvm::append_range(fields, op.getBoxDimensions());
  if (auto im2col = op->getAttrOfType<DenseI64ArrayAttr>(kIm2colAttrName))
    for (int64_t number : im2col.asArrayRef())
      fields.push_back(b.index(number));
  Value description =
      allocateWords(op, sizeof(QopsTensorMap) / sizeof(int64_t));
  for (auto [index, field] : llvm::enumerate(fields))
    LLVM::StoreOp::create(
        b, getWord(field),
        LLVM::GEPOp::create(
            b, pointerType, b.getI64Type(), description,
            ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(index)}));
  Value map = allocateWords(op, kQopsTensorMapBytes / sizeof(int64_t));
  call(
      "qopsCudaEncodeTensorMap", {},
      {map, descriptor.bufferPtr(b, b.getLoc(), converter, type), description});
  op.getResult().replaceAllUsesWith(castTo(b, op.getType(), map));
}

/// Has the kernel take a tensor map's bytes, and point into its own parameters.
void RuntimeCaller::passByValue(gpu::LaunchFuncOp launch, unsigned index) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<LLVM::LLVMFuncOp>(
      launch, launch.getKernel());
  kernel.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                    TypeAttr::get(LLVM::LLVMArrayType::get(
                        b.getI8Type(), kQopsTensorMapBytes)));
  kernel.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                    b.getI64IntegerAttr(kQopsTensorMapAlignment));
  kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                    b.getUnitAttr());
}

static bool isTensorMap(Value value) {
  auto cast = value.getDefiningOp<UnrealizedConversionCastOp>();
  return cast &&
         isa<nvgpu::TensorMapDescriptorType>(cast.getOperand(0).getType());
}

void RuntimeCaller::lower(gpu::LaunchFuncOp op) {
  auto values = llvm::map_to_vector(op.getKernelOperands(), [&](Value value) {
    return castTo(b, converter.convertType(value.getType()), value);
  });
  Type fields = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(ValueRange(values).getTypes()));
  b.setInsertionPointToStart(&op->getParentOfType<func::FuncOp>().front());
  Value storage = LLVM::AllocaOp::create(b, pointerType, fields, b.i32(1));
  Value pointers =
      LLVM::AllocaOp::create(b, pointerType, pointerType, b.i32(values.size()));

  b.setInsertionPoint(op);
  for (auto [index, value] : llvm::enumerate(values)) {
    auto number = static_cast<int32_t>(index);
    Value field = LLVM::GEPOp::create(b, pointerType, fields, storage,
                                      ArrayRef<LLVM::GEPArg>{0, number});
    if (isTensorMap(op.getKernelOperand(index))) {
      passByValue(op, index);
      field = value;
    } else {
      LLVM::StoreOp::create(b, value, field);
    }
    LLVM::StoreOp::create(b, field,
                          LLVM::GEPOp::create(b, pointerType, pointerType,
                                              pointers,
                                              ArrayRef<LLVM::GEPArg>{number}));
  }
  int64_t kernel =
      kernelNumbers.try_emplace(op.getKernelName(), kernelNumbers.size())
          .first->second;
  Value sharedBytes = op.getDynamicSharedMemorySize();
  Value blocks = getWord(op.getGridSizeX());
  if (Attribute persistent = op->getAttr(kPersistentAttrName)) {
    int64_t parts = getConstantIntValue(persistent).value_or(1);
    blocks =
        b.mul(call("qopsCudaLimitBlocks", b.getI64Type(), b.div(blocks, parts)),
              parts);
  }
  call("qopsCudaLaunch", {},
       {getWord(b.index(kernel)), blocks, getWord(op.getBlockSizeX()),
        getWord(sharedBytes ? sharedBytes : b.index(0)), pointers});
}

void RuntimeCaller::lower(memref::GetGlobalOp op) {
  std::optional<int64_t> inState = findStateOffset(op.getName());
  Value block =
      call(inState ? "qopsCudaGetState" : "qopsCudaGetConstants", pointerType);
  Value offset =
      getWord(b.index(inState.value_or(constantOffsets.lookup(op.getName()))));
  replaceByDense(
      op, LLVM::GEPOp::create(b, pointerType, b.getI8Type(), block, offset),
      getSizes(op.getType(), {}));
}

void RuntimeCaller::run() {
  auto globals = llvm::to_vector(module.getOps<memref::GlobalOp>());
  SmallVector<Attribute> constants;
  uint64_t end = 0;
  for (memref::GlobalOp global : globals) {
    ElementsAttr value = global.getConstantInitValue();
    if (!value)
      continue;
    constantOffsets[global.getName()] = static_cast<int64_t>(end);
    constants.push_back(b.getArrayAttr(
        {b.getI64IntegerAttr(static_cast<int64_t>(end)), value}));
    end += llvm::alignTo(value.getNumElements() *
                             getStorageBytes(value.getElementType()),
                         kConstantAlignment);
  }

  for (auto function : module.getOps<func::FuncOp>())
    function.walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<gpu::AllocOp, gpu::DeallocOp, gpu::MemcpyOp, gpu::LaunchFuncOp,
                memref::GetGlobalOp, nvgpu::TmaCreateDescriptorOp>(
              [&](auto typed) {
                b.setLoc(op->getLoc());
                b.setInsertionPoint(op);
                lower(typed);
                op->erase();
              });
    });
  for (memref::GlobalOp global : globals)
    symbols.erase(global);
  module->setAttr(kConstantsAttrName, b.getArrayAttr(constants));
  module->setAttr(
      kKernelsAttrName,
      b.getArrayAttr(llvm::to_vector(llvm::make_first_range(kernelNumbers))));
}

/// Upstream defines the launch's shared memory as an unaligned array of no
/// bytes, where PTX wants it external.
static void declareSharedMemory(gpu::GPUModuleOp kernels) {
  // The longest pattern of TMA's swizzles.
  constexpr int64_t kTileAlignment = 1024;
  bool hasTiles = kernels
                      .walk([](NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp) {
                        return WalkResult::interrupt();
                      })
                      .wasInterrupted();
  for (auto global : kernels.getOps<LLVM::GlobalOp>()) {
    global.setLinkage(LLVM::Linkage::External);
    global.setAlignment(hasTiles ? kTileAlignment : kBankRowBytes);
  }
}

namespace {
struct GpuCallRuntimePass
    : qops::impl::GpuCallRuntimePassBase<GpuCallRuntimePass> {
  void runOnOperation() override {
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>())
      declareSharedMemory(kernels);
    RuntimeCaller(getOperation()).run();
  }
};
} // namespace
