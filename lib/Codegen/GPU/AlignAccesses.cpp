//===- AlignAccesses.cpp - Proving vector accesses aligned ----------------===//
//
// A GPU does a vector access in one instruction only if it is aligned to its
// size, and LLVM scalarizes the access unless it is told that it is. Every
// buffer starts aligned, so an access is as aligned as each of its indices
// times its stride.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "PassDialects.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::qops {
#define GEN_PASS_DEF_GPUALIGNACCESSESPASS
#include "qops/Codegen/GPU/Passes.h.inc"
} // namespace mlir::qops

using namespace mlir;
using namespace mlir::qops;

namespace {
/// Finds how many low bits of an index are known to be zero.
class ZeroBits {
public:
  static constexpr int kAll = 64;

  static int of(int64_t number) {
    return llvm::countr_zero(static_cast<uint64_t>(number));
  }

  int of(Value value) {
    if (auto found = known.find(value); found != known.end())
      return found->second;
    int bits = std::min(find(value), kAll);
    return known[value] = bits;
  }

private:
  int find(Value value);

  DenseMap<Value, int> known;
};
} // namespace

int ZeroBits::find(Value value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return of(*constant);
  if (scf::ForOp loop = scf::getForInductionVarOwner(value))
    return std::min(of(loop.getLowerBound()), of(loop.getStep()));
  Operation *op = value.getDefiningOp();
  if (!op)
    return 0;
  return TypeSwitch<Operation *, int>(op)
      .Case([&](arith::MulIOp product) {
        return of(product.getLhs()) + of(product.getRhs());
      })
      .Case<arith::AddIOp, arith::SubIOp, arith::RemUIOp, arith::MinSIOp,
            arith::MaxSIOp>([&](auto binary) {
        return std::min(of(binary.getLhs()), of(binary.getRhs()));
      })
      .Case<arith::DivUIOp, arith::DivSIOp>([&](auto quotient) {
        int64_t divisor = getConstantIntValue(quotient.getRhs()).value_or(0);
        return llvm::isPowerOf2_64(divisor)
                   ? std::max(of(quotient.getLhs()) - of(divisor), 0)
                   : 0;
      })
      .Default(0);
}

/// How many low bits of the stride of `dim` are known to be zero.
static int getStrideBits(Value buffer, int64_t dim) {
  auto type = cast<MemRefType>(buffer.getType());
  if (int64_t stride = type.getStridesAndOffset().first[dim];
      ShapedType::isStatic(stride))
    return ZeroBits::of(stride);
  if (auto view = buffer.getDefiningOp<memref::SubViewOp>();
      view && view.getSourceType().getRank() == type.getRank())
    return getStrideBits(view.getSource(), dim);
  if (!type.getLayout().isIdentity())
    return 0;
  // A dense stride is a multiple of the static sizes inside it.
  int bits = 0;
  for (int64_t size : type.getShape().drop_front(dim + 1))
    bits += ShapedType::isDynamic(size) ? 0 : ZeroBits::of(size);
  return bits;
}

template <typename AccessOp>
static void align(AccessOp op, ZeroBits &zeros) {
  MemRefType type = op.getMemRefType();
  int64_t offset = type.getStridesAndOffset().second;
  int bits = ShapedType::isStatic(offset) ? ZeroBits::of(offset) : 0;
  for (int64_t dim : llvm::seq(type.getRank()))
    bits = std::min(bits, zeros.of(op.getIndices()[dim]) +
                              getStrideBits(op.getBase(), dim));
  bits = std::min(bits + ZeroBits::of(getElementBytes(op.getBase())),
                  ZeroBits::of(kAccessBytes));
  if (!op.getAlignment())
    op.setAlignment(uint64_t(1) << bits);
}

/// LLVM would round the length of an aligned load up, and read beyond the
/// buffer.
static void splitOddLoad(vector::LoadOp op) {
  VectorType type = op.getVectorType();
  if (type.getRank() != 1 || op.getIndices().empty() ||
      llvm::isPowerOf2_64(type.getNumElements()))
    return;
  ScalarBuilder b(op.getLoc(), op);
  SmallVector<Value> elements, indices = op.getIndices();
  while (int64_t length =
             llvm::bit_floor(type.getNumElements() - elements.size())) {
    Value piece = vector::LoadOp::create(
        b, VectorType::get(length, type.getElementType()), op.getBase(),
        indices);
    for (int64_t lane : llvm::seq(length))
      elements.push_back(vector::ExtractOp::create(b, piece, lane));
    indices.back() = b.add(indices.back(), length);
  }
  op.replaceAllUsesWith(
      vector::FromElementsOp::create(b, type, elements).getResult());
  op.erase();
}

namespace {
struct GpuAlignAccessesPass
    : qops::impl::GpuAlignAccessesPassBase<GpuAlignAccessesPass> {
  void runOnOperation() override {
    getOperation().walk(splitOddLoad);
    ZeroBits zeros;
    getOperation().walk([&](vector::LoadOp op) { align(op, zeros); });
    getOperation().walk([&](vector::StoreOp op) { align(op, zeros); });
  }
};
} // namespace
