//===- TensorMaps.cpp - Telling TMA about a tensor ------------------------===//

#include "TensorMaps.h"

#include "Descriptors.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

using namespace mlir;
using namespace mlir::qops;

Value qops::createTensorMap(ScalarBuilder &b, Value buffer,
                            ArrayRef<Value> sizes, int64_t lines,
                            int64_t lineBytes, ArrayRef<int64_t> im2col) {
  auto whole = memref::ExtractStridedMetadataOp::create(b, buffer);
  Value tensor = memref::ReinterpretCastOp::create(
      b, whole.getBaseBuffer(), whole.getConstifiedMixedOffset(),
      getAsOpFoldResult(sizes),
      getAsOpFoldResult(MemRefLayout::getDense(b, sizes).strides));
  auto space = b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  auto type = nvgpu::TensorMapDescriptorType::get(
      b.getContext(),
      MemRefType::get({lines, lineBytes}, b.getI8Type(), AffineMap(), space),
      lineBytes == 32   ? nvgpu::TensorMapSwizzleKind::SWIZZLE_32B
      : lineBytes == 64 ? nvgpu::TensorMapSwizzleKind::SWIZZLE_64B
                        : nvgpu::TensorMapSwizzleKind::SWIZZLE_128B,
      nvgpu::TensorMapL2PromoKind::L2PROMO_128B,
      nvgpu::TensorMapOOBKind::OOB_ZERO,
      nvgpu::TensorMapInterleaveKind::INTERLEAVE_NONE);
  Value unranked = memref::CastOp::create(
      b, UnrankedMemRefType::get(b.getI8Type(), Attribute()), tensor);
  auto map = nvgpu::TmaCreateDescriptorOp::create(
      b, type, unranked, ValueRange{b.index(lines), b.index(lineBytes)});
  if (!im2col.empty())
    map->setDiscardableAttr(kIm2colAttrName, b.getDenseI64ArrayAttr(im2col));
  return castTo(b, b.getType<LLVM::LLVMPointerType>(), map);
}

static Value downloadCell(OpBuilder &b, Value cell) {
  Location loc = cell.getLoc();
  auto function = b.getBlock()->getParent()->getParentOfType<func::FuncOp>();
  auto entry = OpBuilder::atBlockBegin(&function.front());
  Value host = memref::AllocaOp::create(
      entry, loc, MemRefType::get({}, getElementTypeOrSelf(cell)));
  gpu::MemcpyOp::create(b, loc, Type(), ValueRange(), host, cell);
  return memref::LoadOp::create(b, loc, host, ValueRange());
}

/// Repeats the ops that compute `value` from what `mapping` has.
static Value recompute(OpBuilder &b, Value value, IRMapping &mapping) {
  if (!mapping.contains(value)) {
    Operation *op = value.getDefiningOp();
    for (Value operand : op->getOperands())
      recompute(b, operand, mapping);
    // A size that depends on data is in a cell; see PlaceScalars.cpp.
    if (auto load = dyn_cast<memref::LoadOp>(op))
      mapping.map(value, downloadCell(b, mapping.lookup(load.getMemref())));
    else
      b.clone(*op, mapping);
  }
  return mapping.lookup(value);
}

void qops::moveTensorMapsToHost(ModuleOp module) {
  SymbolTableCollection symbols;
  llvm::MapVector<Operation *, SmallVector<Operation *>> pointers;
  module.walk([&](nvgpu::TmaCreateDescriptorOp map) {
    if (map->use_empty())
      map.erase();
    else if (auto kernel = map->getParentOfType<gpu::GPUFuncOp>())
      llvm::append_range(pointers[kernel], map->getUsers());
  });
  if (pointers.empty())
    return;
  module.walk([&](gpu::LaunchFuncOp launch) {
    auto kernel =
        symbols.lookupSymbolIn<gpu::GPUFuncOp>(module, launch.getKernel());
    OpBuilder b(launch);
    IRMapping mapping;
    mapping.map(kernel.getArguments(), launch.getKernelOperands());
    for (Operation *pointer : pointers.lookup(kernel))
      launch.getKernelOperandsMutable().append(
          recompute(b, pointer->getResult(0), mapping));
  });
  for (auto &[op, own] : pointers) {
    auto kernel = cast<gpu::GPUFuncOp>(op);
    for (Operation *pointer : own) {
      Value result = pointer->getResult(0);
      (void)kernel.insertArgument(kernel.getNumArguments(), result.getType(),
                                  {}, pointer->getLoc());
      result.replaceAllUsesWith(kernel.getArguments().back());
      Operation *map = pointer->getOperand(0).getDefiningOp();
      Operation *unranked = map->getOperand(0).getDefiningOp();
      for (Operation *dead : {pointer, map, unranked})
        if (dead->use_empty())
          dead->erase();
    }
  }
}
