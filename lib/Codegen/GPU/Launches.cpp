//===- Launches.cpp - Kernels, as `gpu.launch` ops ------------------------===//

#include "Launches.h"

#include "mlir/Dialect/LLVMIR/LLVMAttrs.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "qops/Dialect/IR/StepAttributes.h"

using namespace mlir;
using namespace mlir::qops;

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

void qops::warnOfSingleThread(Operation *op) {
  emitWarning(op->getLoc())
      << "this op has no parallel form, and runs on a single GPU thread";
}
