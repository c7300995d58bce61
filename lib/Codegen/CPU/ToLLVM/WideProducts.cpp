//===- WideProducts.cpp - Fixed-point multiplication on x86 ---------------===//
//
//   trunci((extsi(a) * extsi(b) + c) >> k)
//
// LLVM would spread each operand over two registers, and gather the results
// again. `vpmuldq` reads the even lanes where they are, and one shuffle brings
// the odd lanes there.
//
//===----------------------------------------------------------------------===//

#include "WideProducts.h"

#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
struct WideProduct {
  /// Vectors or scalars of `i32`.
  Value lhs, rhs;
  int64_t addend = 0, shift = 0;
};
} // namespace

/// The `i32` vector or scalar that the vector `wide` extends, or null.
static Value findNarrow(ScalarBuilder &b, Value wide) {
  if (Value scalar = getRepeated(b, wide))
    wide = scalar;
  if (std::optional<int64_t> constant = getConstantIntValue(wide))
    return llvm::isInt<32>(*constant) ? b.i32(*constant) : Value();
  auto extension = wide.getDefiningOp<arith::ExtSIOp>();
  return extension && getElementTypeOrSelf(extension.getIn()).isInteger(32)
             ? extension.getIn()
             : Value();
}

static std::optional<WideProduct> matchWideProduct(ScalarBuilder &b,
                                                   Value wide) {
  // What a shift brings in from the left is not among the bits that are kept.
  Operation *op = wide.getDefiningOp();
  APInt shift, addend(64, 0);
  if (!isa_and_present<arith::ShRSIOp, arith::ShRUIOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&shift)) || shift.ugt(32))
    return std::nullopt;
  wide = op->getOperand(0);
  if (auto sum = wide.getDefiningOp<arith::AddIOp>();
      sum && matchPattern(sum.getRhs(), m_ConstantInt(&addend)))
    wide = sum.getLhs();
  auto product = wide.getDefiningOp<arith::MulIOp>();
  Value lhs = product ? findNarrow(b, product.getLhs()) : Value();
  Value rhs = lhs ? findNarrow(b, product.getRhs()) : Value();
  if (!rhs)
    return std::nullopt;
  return WideProduct{lhs, rhs, addend.getSExtValue(), shift.getSExtValue()};
}

/// For one register of each operand.
static Value multiplyRegister(ScalarBuilder &b, const WideProduct &product,
                              Value lhs, Value rhs) {
  auto words = cast<VectorType>(lhs.getType());
  int64_t lanes = words.getNumElements();
  auto pairs = VectorType::get(lanes / 2, b.getI64Type());
  auto shuffle = [&](Value first, Value second, auto pick) {
    return b.createOrFold<vector::ShuffleOp>(
        first, second, llvm::map_to_vector(llvm::seq(lanes), pick));
  };
  auto shiftLeft = [&](Value value, int64_t bits) {
    return b.createOrFold<arith::ShLIOp>(value, b.like(value, bits));
  };
  auto shiftRight = [&](Value value, int64_t bits) {
    return b.createOrFold<arith::ShRSIOp>(value, b.like(value, bits));
  };
  // LLVM knows this extension of the low halves as part of `vpmuldq`.
  auto extend = [&](Value factor, bool isOdd) {
    if (isOdd)
      factor = shuffle(factor, factor, [](int64_t lane) { return lane | 1; });
    return shiftRight(
        shiftLeft(b.createOrFold<vector::BitCastOp>(pairs, factor), 32), 32);
  };
  // The bits to keep end up in the high half of each product.
  auto multiply = [&](bool isOdd) {
    Value left = extend(lhs, isOdd);
    Value sum = b.add(b.mul(left, extend(rhs, isOdd)),
                      arith::ConstantOp::create(
                          b, DenseElementsAttr::get(pairs, product.addend)));
    return b.createOrFold<vector::BitCastOp>(
        words, shiftLeft(sum, 32 - product.shift));
  };
  Value even = multiply(false), odd = multiply(true);
  return shuffle(even, odd, [&](int64_t lane) {
    return lane % 2 == 0 ? lane + 1 : lanes + lane;
  });
}

void qops::selectWideProducts(Operation *root, const CpuTarget &target) {
  if (!target.has("avx2"))
    return;
  root->walk([&](arith::TruncIOp op) {
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || type.getRank() != 1 || type.isScalable() ||
        !type.getElementType().isInteger(32) ||
        !getElementTypeOrSelf(op.getIn()).isInteger(64))
      return;
    ScalarBuilder b(op.getLoc(), op);
    std::optional<WideProduct> product = matchWideProduct(b, op.getIn());
    if (!product)
      return;
    int64_t lanes = target.getLanes(), width = type.getNumElements();
    SmallVector<Value> lhs = splitVector(b, product->lhs, lanes);
    SmallVector<Value> rhs = splitVector(b, product->rhs, lanes), results;
    // A scalar gives one register, which serves for all.
    for (size_t i : llvm::seq(llvm::divideCeil(width, lanes)))
      results.push_back(multiplyRegister(b, *product, lhs[i % lhs.size()],
                                         rhs[i % rhs.size()]));
    op.replaceAllUsesWith(joinVectors(b, results, width));
  });
}
