//===- Contraction.h - A contraction op, as kernels see it ------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H
#define QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H

#include "Accesses.h"
#include "Halo.h"
#include "qops/Dialect/Kernel/Ops.h"

namespace mlir::qops {

/// One operand of the multiply: `data`, read in `format`, minus `zeroPoint`.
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

/// The elementwise ops that turn a sum (an accumulator) into a result.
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

/// A `qkernel.contract` or `qkernel.packed_contract`, with each operand paired
/// with its indices. For a packed op, `weights.data.indices` only lists the
/// loops that indexed the unpacked weights, and `initial` is null; see
/// `PackedOperands`.
struct Contraction {
  explicit Contraction(Operation *op);

  bool isPacked() const { return isa<qkernel::PackedContractOp>(op); }
  bool isFloat() const { return input.format.isFloat(); }

  /// Whether the input's zero point is a scalar, or is indexed only by parallel
  /// loops that also index the input, other than the column loop.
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
  /// The column loop: the last parallel one, such as a conv's output channel.
  unsigned columnDim = 0;
  SmallVector<int64_t> loopSizes;
  SmallVector<Value> dynamicSizes;
  /// What a packed op adds to the last index of its input, which `input` omits.
  int64_t inputOffset = 0;

  // Set by schedule selection; these are not stored in the op.

  /// Whether the weights are packed once, by a prepare function.
  bool hasLoadTimeWeights = false;
  /// Whether constant weights will become arguments, and so be packed at load
  /// time; see `createLiftWeightsPass`.
  bool willLiftWeights = false;
  /// Whether a conv on a GPU should use `dp4a` rather than the tensor cores.
  bool prefersDp4a = false;
  /// Whether to estimate cycles for a typical number of rows, not the op's own.
  bool isForAnyBatch = false;
};

/// One addend of the accumulators' initial value, such as a bias or a
/// zero-point correction: a product of tensors and scalars, read at a result's
/// position.
using Term = SmallVector<Access, 2>;

/// What packing makes of a contraction's operands, and what its kernel reads.
/// They are tensors, or after bufferization dense buffers.
struct PackedOperands {
  static PackedOperands of(qkernel::PackedContractOp op);

  /// Excludes the halo, if there is one; see Halo.h.
  Access input;
  Halo halo;
  /// The reduction loops that form the contiguous part of K, and are emitted as
  /// one loop.
  SmallVector<unsigned> contiguousDims;
  Value weights;
  SmallVector<Value> tables;
  /// The accumulators start from the sum of these terms.
  SmallVector<Term> terms;
  /// Null unless the kernel itself corrects for the zero points.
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

/// The sum of `term(element of access)` over the reduction loops, for each
/// position of the parallel loops that index `access`.
Access sumOverReductions(TensorBuilder &b, const Contraction &c,
                         ArrayRef<Value> sizes, const Access &access,
                         function_ref<Value(Value)> term);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_CONTRACTION_H
