//===- LaneEmitter.h - Several iterations of a body at once -----*- C++ -*-===//
//
// Vectorizes the scalar body of a `linalg.generic` over `width` consecutive
// iterations of one loop. Each value is tracked in the cheapest form that
// describes it, and the form of an index decides how memory is accessed. For
// width 4, at iteration `d`:
//
//   d           base d,     offsets 0 1 2 3     one vector load
//   d / 2       base d / 2, offsets 0 0 1 1     a short load and a shuffle
//   row         the same in every lane          a scalar load
//   ids[d]      a vector                        a load for each lane
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_COMMON_LANEEMITTER_H
#define QOPS_LIB_CODEGEN_COMMON_LANEEMITTER_H

#include "Accesses.h"

namespace mlir::qops {

/// One value of the body, in every lane.
struct Lanes {
  Lanes() = default;
  /// A scalar, which is the same in every lane, or a vector.
  Lanes(Value value) : value(value) {}

  bool isVector() const { return isa<VectorType>(value.getType()); }
  bool isUniform() const { return !isVector() && offsets.empty(); }

  Value value;
  /// If not empty, lane `i` is the scalar index `value + offsets[i]`.
  SmallVector<int64_t, 0> offsets;
  /// A known divisor of the scalar `value`; 0 if `value` is 0.
  int64_t divisor = 1;
};

class LaneEmitter {
public:
  /// Lanes that `mask` disables access no memory. With a mask, every access
  /// must be uniform or contiguous.
  LaneEmitter(ScalarBuilder &b, int64_t width, Value mask = {})
      : b(b), width(width), mask(mask) {}

  /// Whether the body of `op` can be vectorized along loop `dim`.
  static bool canEmit(linalg::GenericOp op, unsigned dim);

  /// `first`, `first + 1`, and so on. `divisor` divides `first`.
  Lanes getConsecutive(Value first, int64_t divisor = 1) const;

  /// The element of a buffer at `position` in the loops; or the scalar itself.
  Lanes load(const Access &access, ArrayRef<Lanes> position);
  void store(const Lanes &element, const Access &access,
             ArrayRef<Lanes> position);

  /// What `body` yields. An argument that it does not use may be null.
  SmallVector<Lanes> emit(Block &body, ArrayRef<Lanes> arguments,
                          ArrayRef<Lanes> position);

  /// `lanes` as a vector of `width` elements, or as a scalar if `width` is 1.
  Value materialize(const Lanes &lanes);
  SmallVector<Value> materializeAll(ArrayRef<Lanes> all);

  /// What `op` yields at `position`, given what its outputs hold.
  SmallVector<Value> emitIteration(linalg::GenericOp op,
                                   ArrayRef<Lanes> outputs,
                                   ArrayRef<Lanes> position);

private:
  Lanes lookup(Value value) const;
  void emitOp(Operation &op, ArrayRef<Lanes> position);
  DenseSet<Value> findVarying(Operation &loop, ArrayRef<Lanes> position) const;
  void emitLoop(Operation &op, ArrayRef<Lanes> position);
  void emitBranch(Operation &op, ArrayRef<Lanes> position);
  std::optional<Lanes> followOffsets(Operation &op);

  Lanes evaluate(AffineExpr expr, ArrayRef<Lanes> position);
  Lanes apply(AffineExprKind kind, const Lanes &lhs, const Lanes &rhs);
  std::optional<Lanes> applyToOffsets(AffineExprKind kind, const Lanes &lhs,
                                      const Lanes &rhs);

  Lanes loadAt(Value buffer, ArrayRef<Lanes> indices);
  Value loadSegments(Value buffer, ArrayRef<Lanes> indices);
  bool isContiguous(Value buffer, ArrayRef<Lanes> indices) const;
  SmallVector<Value> getLane(ArrayRef<Lanes> indices, int64_t lane);
  VectorType getVectorType(Type element) const {
    return VectorType::get(width, element);
  }

  ScalarBuilder &b;
  int64_t width;
  Value mask;
  DenseMap<Value, Lanes> values;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_LANEEMITTER_H
