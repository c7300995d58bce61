//===- HopperInstructions.cpp - `mbarrier`, TMA and `wgmma` ---------------===//
//
// These are NVVM's ops, because those of `nvgpu` know neither `i8` nor im2col.
//
//===----------------------------------------------------------------------===//

#include "HopperInstructions.h"

#include "Codegen/GPU/Kernels/GemmSchedule.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::qops;

static Value
toPointer(ScalarBuilder &b, Value address,
          NVVM::NVVMMemorySpace space = NVVM::NVVMMemorySpace::Shared) {
  return LLVM::IntToPtrOp::create(
      b,
      LLVM::LLVMPointerType::get(b.getContext(), static_cast<unsigned>(space)),
      address);
}

void MemoryBarrier::init(int64_t arrivals) const {
  NVVM::MBarrierInitOp::create(b, toPointer(b, address), b.i32(arrivals),
                               /*predicate=*/Value());
}

void MemoryBarrier::arrive() const {
  NVVM::MBarrierArriveOp::create(b, Type(), toPointer(b, address),
                                 /*count=*/Value(), NVVM::MemScopeKind::CTA);
}

void MemoryBarrier::arriveAndExpect(int64_t bytes) const {
  NVVM::MBarrierArriveExpectTxOp::create(
      b, Type(), toPointer(b, address), b.i32(bytes), NVVM::MemScopeKind::CTA,
      /*relaxed=*/false, /*predicate=*/Value());
}

void MemoryBarrier::wait(Value parity) const {
  // How long a thread may sleep before it looks again, if nothing wakes it.
  constexpr int64_t kNanoseconds = 10'000'000;
  NVVM::MBarrierTryWaitParityOp::create(b, toPointer(b, address), parity,
                                        b.i32(kNanoseconds));
}

void qops::emitTensorLoad(ScalarBuilder &b, Value target, Value map,
                          ArrayRef<Value> position, ArrayRef<Value> tapOffsets,
                          const MemoryBarrier &barrier) {
  auto narrow = [&](ArrayRef<Value> values, unsigned bits) {
    return llvm::map_to_vector(values, [&](Value value) {
      return b.convert(value, b.getIntegerType(bits));
    });
  };
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, toPointer(b, target, NVVM::NVVMMemorySpace::SharedCluster), map,
      narrow(position, 32), toPointer(b, barrier.address),
      narrow(tapOffsets, 16), /*multicastMask=*/Value(),
      /*l2CacheHint=*/Value(),
      tapOffsets.empty() ? NVVM::TMALoadMode::TILE : NVVM::TMALoadMode::IM2COL,
      /*isCTAOnly=*/false, NVVM::CTAGroupKindAttr(), /*predicate=*/Value());
}

void qops::emitProxyFence(ScalarBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

/// Bits 0 to 13 hold the address and bits 32 to 45 the distance between groups
/// of 8 lines, both in units of 16 bytes. Bits 62 and 63 name the swizzle.
Value qops::describeMatrix(ScalarBuilder &b, Value address, int64_t lineBytes) {
  uint64_t swizzle = lineBytes == 128 ? 1 : lineBytes == 64 ? 2 : 3;
  uint64_t fields = swizzle << 62 |
                    static_cast<uint64_t>(kSwizzleLines * lineBytes / 16) << 32;
  Value start = b.rem(b.div(address, 16), b.i32(1 << 14));
  return b.either(b.convert(start, b.getI64Type(), /*isSigned=*/false),
                  arith::ConstantOp::create(
                      b, b.getI64IntegerAttr(static_cast<int64_t>(fields))));
}

static Type getStructType(ScalarBuilder &b, size_t count) {
  return LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(count, b.getI32Type()));
}

static void unpackStruct(ScalarBuilder &b, Value packed,
                         MutableArrayRef<Value> values) {
  for (auto [index, value] : llvm::enumerate(values))
    value =
        LLVM::ExtractValueOp::create(b, packed, static_cast<int64_t>(index));
}

void qops::emitWgmma(ScalarBuilder &b, ByteSigns signs, Value input,
                     Value weights, MutableArrayRef<Value> sums) {
  Type type = getStructType(b, sums.size());
  Value packed = LLVM::PoisonOp::create(b, type);
  for (auto [index, sum] : llvm::enumerate(sums))
    packed = LLVM::InsertValueOp::create(b, packed, sum,
                                         static_cast<int64_t>(index));
  auto getType = [](bool isSigned) {
    return isSigned ? NVVM::WGMMATypes::s8 : NVVM::WGMMATypes::u8;
  };
  auto shape = NVVM::MMAShapeAttr::get(b.getContext(), kWgmmaRows,
                                       static_cast<int>(2 * sums.size()),
                                       kMmaDepthBytes);
  unpackStruct(b,
               NVVM::WgmmaMmaAsyncOp::create(
                   b, type, packed, input, weights, shape, getType(signs.input),
                   getType(signs.weights), NVVM::WGMMATypes::s32,
                   NVVM::WGMMAScaleOut::one, NVVM::WGMMAScaleIn::one,
                   NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
                   NVVM::MMALayout::col, NVVM::MMAIntOverflowAttr()),
               sums);
}

void qops::pinRegisters(ScalarBuilder &b, MutableArrayRef<Value> values) {
  SmallVector<std::string> constraints(values.size(), "=r");
  for (size_t index : llvm::seq(values.size()))
    constraints.push_back(std::to_string(index));
  bool isOne = values.size() == 1;
  Type type =
      isOne ? values.front().getType() : getStructType(b, values.size());
  Value pinned = LLVM::InlineAsmOp::create(
                     b, type, ValueRange(ArrayRef<Value>(values)), StringRef(),
                     StringRef(llvm::join(constraints, ",")),
                     /*has_side_effects=*/true, /*is_align_stack=*/false,
                     LLVM::tailcallkind::TailCallKind::None,
                     LLVM::AsmDialectAttr(), ArrayAttr())
                     .getRes();
  if (isOne)
    values.front() = pinned;
  else
    unpackStruct(b, pinned, values);
}
