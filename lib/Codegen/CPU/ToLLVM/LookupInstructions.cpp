//===- LookupInstructions.cpp - Byte tables in registers ------------------===//
//
// No CPU gathers bytes, and a load for each takes longer than the conv before a
// SiLU. But 256 bytes are a few registers: a permute looks every lane up in one
// part of the table, and the high bits of the index choose among the parts.
//
//===----------------------------------------------------------------------===//

#include "LookupInstructions.h"

#include "Codegen/CPU/Loops/ByteGathers.h"
#include "Codegen/CPU/VectorPieces.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::qops;

/// Looks a register of `indices` up in the registers of `table`.
using Lookup = Value (*)(ScalarBuilder &b, ArrayRef<Value> table,
                         Value indices);

static Value call(ScalarBuilder &b, StringRef name, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, operands.front().getType(),
                                       b.getStringAttr(name), operands)
      .getResult(0);
}

/// In each lane, `ifSet` or `ifClear`, by one bit of `flags`.
static Value chooseByBit(ScalarBuilder &b, Value flags, int64_t bit,
                         Value ifSet, Value ifClear) {
  Value masked = arith::AndIOp::create(b, flags, b.like(flags, 1 << bit));
  return b.select(b.equal(masked, b.like(flags, 0)), ifClear, ifSet);
}

/// `vpermi2w` picks from 64 words, so the table is read as pairs of bytes. The
/// even and the odd bytes of `indices` each get their pair, and keep one half.
static Value lookUpAvx512(ScalarBuilder &b, ArrayRef<Value> table,
                          Value indices) {
  auto asWords = [&](Value bytes) -> Value {
    return vector::BitCastOp::create(b, VectorType::get(32, b.getI16Type()),
                                     bytes);
  };
  Value words = asWords(indices);
  auto shiftRight = [&](Value value, int64_t bits) -> Value {
    return arith::ShRUIOp::create(b, value, b.like(value, bits));
  };
  auto findPairs = [&](int64_t lowestBit) {
    Value pairs = shiftRight(words, lowestBit + 1);
    auto permute = [&](size_t first) {
      return call(b, "llvm.x86.avx512.vpermi2var.hi.512",
                  {asWords(table[first]), pairs, asWords(table[first + 1])});
    };
    Value low = permute(0);
    return chooseByBit(b, words, lowestBit + 7, permute(2), low);
  };
  Value even = findPairs(0), odd = findPairs(8);
  even = chooseByBit(b, words, 0, shiftRight(even, 8), even);
  odd = chooseByBit(b, words, 8, odd,
                    arith::ShLIOp::create(b, odd, b.like(odd, 8)));
  Value low = arith::AndIOp::create(b, even, b.like(even, 0xFF));
  Value high = arith::AndIOp::create(b, odd, b.like(odd, -0x100));
  return vector::BitCastOp::create(b, cast<VectorType>(indices.getType()),
                                   arith::OrIOp::create(b, low, high));
}

/// `vpshufb` picks from 16 bytes, and gives 0 where an index has its top bit.
/// That chooses the half of the table, and a tree of selects the rest.
static Value lookUpAvx2(ScalarBuilder &b, ArrayRef<Value> table,
                        Value indices) {
  Value flipped = arith::XOrIOp::create(b, indices, b.like(indices, INT8_MIN));
  auto permute = [&](size_t part, Value picks) {
    SmallVector<int64_t> twice;
    for (int64_t lane : llvm::seq(32))
      twice.push_back(static_cast<int64_t>(part % 2) * 16 + lane % 16);
    Value both = table[part / 2];
    return call(b, "llvm.x86.avx2.pshuf.b",
                {vector::ShuffleOp::create(b, both, both, twice), picks});
  };
  SmallVector<Value> found;
  for (size_t part : llvm::seq(8)) {
    Value low = permute(part, indices);
    found.push_back(arith::OrIOp::create(b, low, permute(part + 8, flipped)));
  }
  for (int64_t bit = 4; found.size() > 1; ++bit) {
    for (size_t pair : llvm::seq(found.size() / 2))
      found[pair] =
          chooseByBit(b, indices, bit, found[2 * pair + 1], found[2 * pair]);
    found.truncate(found.size() / 2);
  }
  return found.front();
}

/// `tbx` picks from 64 bytes, and keeps a lane whose index is beyond them.
static Value lookUpNeon(ScalarBuilder &b, ArrayRef<Value> table,
                        Value indices) {
  Value found = b.like(indices, 0);
  for (; !table.empty(); table = table.drop_front(4)) {
    found = call(b, "llvm.aarch64.neon.tbx4",
                 {found, table[0], table[1], table[2], table[3], indices});
    indices = b.sub(indices, b.like(indices, 64));
  }
  return found;
}

/// `indices` in whole registers. LLVM 22 can loop forever on a shuffle that
/// fills one up with a given byte, so the spare lanes hold anything.
static SmallVector<Value> splitIndices(ScalarBuilder &b, Value indices,
                                       int64_t lanes) {
  int64_t width = cast<VectorType>(indices.getType()).getNumElements();
  if (width % lanes != 0) {
    auto picks = llvm::to_vector(llvm::seq(width));
    picks.resize(llvm::alignTo(width, lanes), vector::ShuffleOp::kPoisonIndex);
    indices = LLVM::FreezeOp::create(
        b, vector::ShuffleOp::create(b, indices, indices, picks));
  }
  return splitVector(b, indices, lanes);
}

static bool isByteLookup(vector::GatherOp op) {
  return op.getVectorType().getRank() == 1 &&
         !op.getVectorType().isScalable() && isByteTable(op.getBase()) &&
         matchPattern(op.getOffsets().front(), m_Zero()) &&
         matchPattern(op.getMask(), m_One());
}

void qops::selectLookups(Operation *root, const CpuTarget &target) {
  Lookup lookUp = target.has("avx512bw") ? lookUpAvx512
                  : target.has("avx2")   ? lookUpAvx2
                  : target.has("neon")   ? lookUpNeon
                                         : nullptr;
  if (!lookUp)
    return;
  root->walk([&](vector::GatherOp op) {
    if (!isByteLookup(op))
      return;
    ScalarBuilder b(op.getLoc(), op);
    int64_t lanes = target.vectorBits / 8;
    SmallVector<Value> table;
    for (int64_t first = 0; first < kByteTableSize; first += lanes)
      table.push_back(
          vector::LoadOp::create(b, VectorType::get(lanes, b.getI8Type()),
                                 op.getBase(), b.index(first)));
    // An index inside the table is its own low byte.
    VectorType type = op.getVectorType();
    Value indices = op.getIndices();
    indices = getElementTypeOrSelf(indices).isIndex()
                  ? arith::IndexCastOp::create(b, type, indices).getResult()
                  : b.createOrFold<arith::TruncIOp>(type, indices);
    auto found =
        llvm::map_to_vector(splitIndices(b, indices, lanes), [&](Value piece) {
          if (type.getNumElements() % lanes == 0)
            return lookUp(b, table, piece);
          return hideOrigin(b, lookUp(b, table, hideOrigin(b, piece)));
        });
    op.replaceAllUsesWith(joinVectors(b, found, type.getNumElements()));
    op.erase();
  });
}
