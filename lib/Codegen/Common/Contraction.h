//===- Contraction.h - A contraction op, as kernels see it ------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H
#define QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H

#include "Accesses.h"
#include "Halo.h"
#include "qops/Dialect/Kernel/Ops.h"

namespace mlir::qops {

/// One side of the product: `data`, read in `format`, less `zeroPoint`.
struct Factor {
  bool isSigned() const { return format.isSigned(); }

  /// The number that a stored byte stands for.
  int32_t extend(uint8_t byte) const {
    return isSigned() ? static_cast<int8_t>(byte) : byte;
  }

  Access data;
  qkernel::FormatAttr format;
  /// An `i32` scalar or tensor; null for none.
  Access zeroPoint;
};

/// The elementwise ops that turn a sum into a result.
struct Epilogue {
  explicit operator bool() const { return body != nullptr; }

  /// Whether `body` takes the position in the parallel loops, after its inputs.
  bool takesPosition() const {
    return body && body->getNumArguments() > inputs.size() + 1;
  }

  /// Null where the sums are the result.
  Block *body = nullptr;
  SmallVector<Access> inputs;
};

/// A `qkernel.contract` or `qkernel.packed_contract`, with each operand beside
/// its indices. For a packed op, `weights.data.indices` only lists the loops
/// that moved the weights, and `initial` is null; see `PackedOperands`.
struct Contraction {
  explicit Contraction(Operation *op);

  bool isPacked() const { return isa<qkernel::PackedContractOp>(op); }
  bool isFloat() const { return input.format.isFloat(); }

  /// Whether the input's zero point, if it varies, does so only with indices of
  /// the input that are parallel loops, and not with the column.
  bool isInputZeroPointPerRow() const;

  SmallVector<unsigned> getReductionDims() const;

  /// The static size of a loop, or of several together; or dynamic.
  int64_t getSize(ArrayRef<unsigned> dims) const;

  /// The size of each loop, as a value.
  Sizes getSizes(OpBuilder &b) const;

  Operation *op;
  Factor input, weights;
  Access initial;
  Epilogue epilogue;
  /// The last parallel loop.
  unsigned columnDim = 0;
  SmallVector<int64_t> loopSizes;
  SmallVector<Value> dynamicSizes;

  // What selection knows beyond the op itself.

  /// Whether the weights are packed once, by a prepare function.
  bool hasLoadTimeWeights = false;
  /// Whether constant weights will be packed without a look at their values.
  bool willLiftWeights = false;
  /// Whether a conv is to keep off a GPU's tensor cores.
  bool prefersDp4a = false;
  /// Whether to price a typical number of rows in place of the op's own.
  bool isForAnyBatch = false;
};

/// A product of tensors and scalars, read at the position of a result.
using Term = SmallVector<Access, 2>;

/// What packing makes of a contraction's operands, and what its kernel reads.
/// They are tensors, or after bufferization dense buffers.
struct PackedOperands {
  static PackedOperands of(qkernel::PackedContractOp op);

  /// Without its halo, if it has one.
  Access input;
  Halo halo;
  /// The reduction loops that run as one.
  SmallVector<unsigned> contiguousDims;
  Value weights;
  SmallVector<Value> tables;
  /// The sums start from the sum of these.
  SmallVector<Term> terms;
  /// Null unless the kernel itself corrects for them.
  Access inputZeroPoint, weightsZeroPoint;
};

/// Whether `value` is a constant integer, or a constant of static shape.
bool isStaticConstant(Value value);

/// The weights' zero point, a constant, at each position of `columnDims`.
std::vector<int32_t> getZeroPoints(const Contraction &c,
                                   ArrayRef<unsigned> columnDims);

/// The offset in `access` of each position of `dims`, in row-major order.
std::vector<int64_t> getOffsets(const Contraction &c, const Access &access,
                                ArrayRef<unsigned> dims);

/// The sum of `term` of `access` over the reductions, for each position of the
/// parallel loops that move it.
Access sumOverReductions(TensorBuilder &b, const Contraction &c,
                         ArrayRef<Value> sizes, const Access &access,
                         function_ref<Value(Value)> term);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H
