//===- TileBuilder.h - Tiles of floats, in registers ------------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_TILEBUILDER_H
#define QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_TILEBUILDER_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// Works on vectors of `lanes` floats, and on small matrices on the stack.
class TileBuilder {
public:
  TileBuilder(ScalarBuilder &b, int64_t lanes)
      : b(b), lanes(lanes), type(VectorType::get(lanes, b.getF32Type())) {}

  /// `count`, rounded up to whole vectors.
  int64_t pad(int64_t count) const { return llvm::alignTo(count, lanes); }

  Value allocate(int64_t rows, int64_t columns);
  Value load(Value matrix, Value row, Value column);
  Value loadScalar(Value matrix, Value row, Value column);
  /// Takes a scalar, or a vector of any length.
  void store(Value value, Value matrix, Value row, Value column);

  /// A scalar in every lane; or a shorter vector, filled up with copies.
  Value fill(Value value);
  Value constant(double value) { return b.constant(type, value); }
  /// The `i32` numbers from the scalar `first` on.
  Value countFrom(Value first);
  Value any(Value flags);
  Value isNaN(Value value);

  /// Cuts `0..size` into runs of `length` and a shorter last one, and emits
  /// `body` once for either kind. It gets a run's start and length.
  void forEachRun(int64_t size, int64_t length,
                  function_ref<void(Value, int64_t)> body);

  /// Transposes a square of `lanes` vectors.
  void transpose(function_ref<Value(int64_t)> getRow,
                 function_ref<void(int64_t, Value)> setColumn);

  /// What one step of a product multiplies.
  struct Factors {
    int64_t scalars, vectors;
    function_ref<Value(Value, int64_t)> getScalar, getVector;
  };

  /// For each scalar and then each vector, the chain of their products over
  /// `steps`. `add` gets the two and the sum; by default it is a plain `fma`.
  SmallVector<Value>
  multiply(Value steps, const Factors &factors,
           function_ref<Value(Value, Value, Value)> add = nullptr);

  ScalarBuilder &b;
  int64_t lanes;
  VectorType type;
};

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_KERNELS_ATTENTION_TILEBUILDER_H
