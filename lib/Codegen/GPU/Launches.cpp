//===- Launches.cpp - Kernels, as `gpu.launch` ops ------------------------===//

#include "Launches.h"

#include "Codegen/Common/Regions.h"
#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "qops/CudaRuntime/Symbols.h"
#include "qops/Dialect/IR/Checks.h"
#include "qops/Dialect/IR/StepAttributes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::qops;

std::optional<int64_t> qops::findStateOffset(StringRef global) {
  return llvm::StringSwitch<std::optional<int64_t>>(global)
      .Case(kStatusName, offsetof(QopsDeviceState, failure.status))
      .Case(kCheckValuesName, offsetof(QopsDeviceState, failure.values))
      .Case(kCountersName, offsetof(QopsDeviceState, counters))
      .Case(kTrapFlagName, offsetof(QopsDeviceState, traps))
      .Default(std::nullopt);
}

gpu::LaunchOp qops::emitLaunch(ScalarBuilder &b, StringRef name,
                               const LaunchShape &shape,
                               function_ref<void(Value, Value)> body) {
  Value one = b.index(1), threads = b.index(shape.threads);
  auto launch = gpu::LaunchOp::create(
      b, shape.blocks, one, one, threads, one, one,
      shape.sharedBytes != 0 ? b.i32(shape.sharedBytes) : Value());
  launch->setDiscardableAttr(kKernelAttrName, b.getStringAttr(name));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&launch.getBody().front());
  body(isOneInteger(shape.blocks) ? b.index(0) : launch.getBlockIds().x,
       launch.getThreadIds().x);
  gpu::TerminatorOp::create(b);
  return launch;
}

void qops::setSharedBytes(gpu::LaunchOp launch, int64_t bytes) {
  launch.getDynamicSharedMemorySizeMutable().assign(
      ScalarBuilder(launch.getLoc(), launch).i32(bytes));
}

void qops::emitThreads(ScalarBuilder &b, StringRef name, ArrayRef<Value> counts,
                       function_ref<void(ArrayRef<Value>)> body) {
  Value total = b.product(counts);
  std::optional<int64_t> known = getConstantIntValue(total);
  // A small grid spreads over more multiprocessors in small blocks.
  constexpr int64_t kSmallBlock = 64;
  int64_t threads = known && *known < kEnoughThreads
                        ? std::min(*known, kSmallBlock)
                        : kBlockThreads;
  emitLaunch(b, name, {b.ceilDiv(total, threads), threads},
             [&](Value block, Value thread) {
               Value flat = b.add(b.mul(block, threads), thread);
               b.when(known && *known % threads == 0 ? b.boolean(true)
                                                     : b.isWithin(flat, total),
                      [&] { body(b.delinearize(flat, counts)); });
             });
}

Value qops::getSharedBuffer(ScalarBuilder &b, int64_t offset, int64_t count,
                            Type element) {
  auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  Value all = gpu::DynamicSharedMemoryOp::create(
      b, MemRefType::get({ShapedType::kDynamic}, b.getI8Type(), AffineMap(),
                         space));
  return memref::ViewOp::create(
      b, MemRefType::get({count}, element, AffineMap(), space), all,
      b.index(offset), ValueRange());
}

void qops::keepRolled(Operation *loop) {
  MLIRContext *context = loop->getContext();
  auto never = LLVM::LoopUnrollAttr::get(context, BoolAttr::get(context, true),
                                         {}, {}, {}, {}, {}, {});
  loop->setDiscardableAttr(
      "loop_annotation",
      LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, never, {}, {}, {}, {},
                                    {}, {}, {}, {}, {}, {}, {}));
}

bool qops::canShuffle(Type type) {
  return type.isIntOrIndexOrFloat() && getStorageBytes(type) <= kScalarBytes;
}

Value qops::shuffle(ScalarBuilder &b, Value value, int64_t distance,
                    gpu::ShuffleMode mode) {
  Type type = value.getType();
  if (type.isInteger(32) || type.isF32())
    return gpu::ShuffleOp::create(b, value, distance, kWarpThreads, mode)
        .getShuffleResult();
  auto through = [&](Value other) { return shuffle(b, other, distance, mode); };
  if (isa<FloatType>(type)) {
    Value bits = arith::BitcastOp::create(
        b, b.getIntegerType(type.getIntOrFloatBitWidth()), value);
    return arith::BitcastOp::create(b, type, through(bits));
  }
  Value low = b.convert(through(b.convert(value, b.getI32Type())), type,
                        /*isSigned=*/false);
  if (!type.isIndex() && type.getIntOrFloatBitWidth() < 32)
    return low;
  Value half = b.like(value, 32);
  Value high = through(
      b.convert(arith::ShRUIOp::create(b, value, half), b.getI32Type()));
  return b.either(arith::ShLIOp::create(b, b.convert(high, type), half), low);
}

Value qops::getCounters(ScalarBuilder &b) {
  static_assert(kTailCounter < kQopsCounters);
  auto type = MemRefType::get(kQopsCounters, b.getI32Type());
  auto module =
      b.getInsertionBlock()->getParentOp()->getParentOfType<ModuleOp>();
  if (!module.lookupSymbol(kCountersName)) {
    auto top = OpBuilder::atBlockBegin(module.getBody());
    memref::GlobalOp::create(top, module.getLoc(), kCountersName,
                             b.getStringAttr("private"), type,
                             /*initial_value=*/Attribute(),
                             /*constant=*/false, /*alignment=*/nullptr);
  }
  return memref::GetGlobalOp::create(b, type, kCountersName);
}

/// The barriers extend the fences of one thread to its whole block, as in a
/// grid's barrier of CUDA's cooperative groups.
void qops::whenLastToArrive(ScalarBuilder &b, const Arrival &arrival,
                            Value thread, function_ref<void()> body) {
  Value zero = b.index(0);
  Value flag = getSharedBuffer(b, arrival.flagOffset, 1, b.getI32Type());
  Value others = b.convert(b.add(arrival.blocks, -1), b.getI32Type());
  gpu::BarrierOp::create(b);
  b.when(b.equal(thread, zero), [&] {
    NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
    Value earlier =
        memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi, b.i32(1),
                                    arrival.counters, arrival.counter);
    memref::StoreOp::create(b, earlier, flag, zero);
    b.when(b.equal(earlier, others), [&] {
      NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
      memref::StoreOp::create(b, b.i32(0), arrival.counters, arrival.counter);
    });
  });
  gpu::BarrierOp::create(b);
  b.when(b.equal(memref::LoadOp::create(b, flag, zero), others), body);
}

int64_t qops::estimateParameters(Operation *op) {
  int64_t parameters = 0;
  for (Value value : getValuesUsedBy(op)) {
    auto type = dyn_cast<MemRefType>(value.getType());
    parameters += !matchPattern(value, m_Constant());
    if (type)
      parameters += type.getLayout().isIdentity() ? type.getNumDynamicDims()
                                                  : 2 * type.getRank() + 1;
  }
  op->walk([&](nvgpu::TmaCreateDescriptorOp) {
    parameters += kQopsTensorMapBytes / kScalarBytes;
  });
  return parameters;
}

bool qops::mayPrecedeEarlierLaunch(Operation *op) {
  return isCheck(op) || isa<memref::AllocOp>(op) ||
         (!op->hasTrait<OpTrait::IsTerminator>() && isMemoryEffectFree(op) &&
          !anyOpIn(op, llvm::IsaPred<gpu::LaunchOp>));
}

void qops::warnOfSingleThread(Operation *op) {
  emitWarning(op->getLoc())
      << "this op has no parallel form, and runs on a single GPU thread";
}
