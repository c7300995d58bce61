//===- TileBuilder.cpp - Tiles of floats, in registers --------------------===//

#include "TileBuilder.h"

#include "Codegen/CPU/VectorPieces.h"
#include "Codegen/PassDialects.h"
#include "qops/Target/CpuTarget.h"

using namespace mlir;
using namespace mlir::qops;

Value TileBuilder::allocate(int64_t rows, int64_t columns) {
  return memref::AllocaOp::create(
      b, MemRefType::get({rows, columns}, b.getF32Type()),
      b.getI64IntegerAttr(kCacheLineBytes));
}

Value TileBuilder::load(Value matrix, Value row, Value column) {
  return vector::LoadOp::create(b, type, matrix, ValueRange{row, column});
}

Value TileBuilder::loadScalar(Value matrix, Value row, Value column) {
  return memref::LoadOp::create(b, matrix, ValueRange{row, column});
}

void TileBuilder::store(Value value, Value matrix, Value row, Value column) {
  if (isa<VectorType>(value.getType()))
    vector::StoreOp::create(b, value, matrix, ValueRange{row, column});
  else
    memref::StoreOp::create(b, value, matrix, ValueRange{row, column});
}

Value TileBuilder::fill(Value value) {
  return value.getType() == type ? value : splitVector(b, value, lanes).front();
}

Value TileBuilder::countFrom(Value first) {
  auto steps = llvm::to_vector_of<int32_t>(llvm::seq(lanes));
  return b.add(fill(b.convert(first, b.getI32Type())),
               arith::ConstantOp::create(b, b.getI32VectorAttr(steps)));
}

Value TileBuilder::any(Value flags) {
  return vector::ReductionOp::create(b, vector::CombiningKind::OR, flags);
}

Value TileBuilder::isNaN(Value value) {
  return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
}

void TileBuilder::forEachRun(int64_t size, int64_t length,
                             function_ref<void(Value, int64_t)> body) {
  int64_t rest = size % length;
  if (size >= length)
    b.loop(b.index(0), b.index(size - rest), length,
           [&](Value start) { body(start, length); });
  if (rest != 0)
    body(b.index(size - rest), rest);
}

/// The 4 x 4 squares are transposed within their 128 bits, and then moved to
/// their places. Each shuffle is one instruction on every target.
void TileBuilder::transpose(function_ref<Value(int64_t)> getRow,
                            function_ref<void(int64_t, Value)> setColumn) {
  constexpr int64_t kSide = 4;
  auto shuffle = [&](Value lhs, Value rhs, auto pick) -> Value {
    return vector::ShuffleOp::create(
        b, lhs, rhs, llvm::map_to_vector(llvm::seq(lanes), pick));
  };
  // Alternates runs of `run` lanes, from one `half` of each 128 bits.
  auto interleave = [&](Value lhs, Value rhs, int64_t run, int64_t half) {
    return shuffle(lhs, rhs, [&](int64_t lane) -> int64_t {
      int64_t place = lane % kSide;
      return place / run % 2 * lanes + lane - place + 2 * half +
             place / (2 * run) * run + place % run;
    });
  };
  std::array<SmallVector<Value>, kSide> columns;
  for (int64_t first = 0; first < lanes; first += kSide) {
    auto rows = llvm::map_to_vector(llvm::seq(first, first + kSide), getRow);
    for (int64_t half : {0, 1}) {
      Value upper = interleave(rows[0], rows[1], 1, half);
      Value lower = interleave(rows[2], rows[3], 1, half);
      for (int64_t quarter : {0, 1})
        columns[2 * half + quarter].push_back(
            interleave(upper, lower, 2, quarter));
    }
  }
  for (auto [column, squares] : llvm::enumerate(columns)) {
    for (size_t stage = 1; stage < squares.size(); stage *= 2) {
      SmallVector<Value> next;
      for (int64_t parity : {0, 1})
        for (size_t i = 0; i < squares.size(); i += 2)
          next.push_back(
              shuffle(squares[i], squares[i + 1], [&](int64_t lane) -> int64_t {
                return (lane / kSide * 2 + parity) * kSide + lane % kSide;
              }));
      squares = std::move(next);
    }
    for (auto [square, value] : llvm::enumerate(squares))
      setColumn(static_cast<int64_t>(square * kSide + column), value);
  }
}

SmallVector<Value>
TileBuilder::multiply(Value steps, const Factors &factors,
                      function_ref<Value(Value, Value, Value)> add) {
  SmallVector<Value> zeros(factors.scalars * factors.vectors, constant(0));
  return b.loop(b.index(0), steps, 1, zeros, [&](Value step, ValueRange sums) {
    auto vectors =
        llvm::map_to_vector(llvm::seq(factors.vectors), [&](int64_t i) {
          return factors.getVector(step, i);
        });
    SmallVector<Value> next;
    for (int64_t i : llvm::seq(factors.scalars)) {
      Value repeated = fill(factors.getScalar(step, i));
      for (Value vector : vectors) {
        Value sum = sums[next.size()];
        next.push_back(add ? add(repeated, vector, sum)
                           : math::FmaOp::create(b, repeated, vector, sum));
      }
    }
    return next;
  });
}
