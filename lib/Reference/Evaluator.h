//===- Evaluator.h - The state of one running function ----------*- C++ -*-===//

#ifndef QOPS_LIB_REFERENCE_EVALUATOR_H
#define QOPS_LIB_REFERENCE_EVALUATOR_H

#include "Scalars.h"
#include "Strides.h"
#include "qops/Reference/Interpreter.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::qops::reference {

/// The parts (see `getPartTypes`) of a value, or of several one after the
/// other. A scalar is a tensor of rank 0.
using Parts = SmallVector<Tensor>;

/// What the calls of one run share.
struct Run {
  OpObserver observer;
  /// The first one.
  std::string error;
  unsigned callDepth = 0;
};

/// Holds the values of one call, and runs ops on them. Whatever fails has put
/// its message in the `Run`.
class Evaluator {
public:
  Evaluator(Run &run, Operation *subject) : run(run), current(subject) {}

  LogicalResult evaluate(Operation *op);

  /// Runs an op that is no part of the function, from the parts of its operands
  /// to those of its results.
  FailureOr<Parts> evaluateApart(Operation *op, ArrayRef<Tensor> operands);

  /// Runs all of a block but its terminator.
  LogicalResult evaluateBody(Block &block);

  /// Runs a block from its arguments to its terminator's operands.
  FailureOr<Parts> evaluate(Block &block, Parts arguments);

  /// Runs `function` in an evaluator of its own.
  FailureOr<Parts> call(func::FuncOp function, Parts arguments);

  /// Stops the run, with a message about the op being evaluated.
  template <typename... Values>
  LogicalResult fail(const char *format, Values &&...values) {
    return failWith(
        llvm::formatv(format, std::forward<Values>(values)...).str());
  }

  /// Fails with "`subject` has dimensions ...", unless the shapes agree.
  LogicalResult expectShape(StringRef subject, ArrayRef<int64_t> actual,
                            ArrayRef<int64_t> expected);

  /// Fails with `subject` and the tensor's error, if it has one.
  FailureOr<Tensor> check(llvm::Expected<Tensor> tensor,
                          StringRef subject = "result");

  FailureOr<Tensor> allocate(Type elementType, ArrayRef<int64_t> shape);

  /// The first part of a tensor value: its elements, codes or bytes.
  Tensor get(Value value) const { return tensors.at(value).front(); }
  Parts getParts(Value value) const { return tensors.at(value); }

  /// The parts of values of any type.
  FailureOr<Parts> flatten(ValueRange values);

  /// Like `flatten`, but lets go of each tensor for which this is the last use,
  /// so that a loop can write to it in place.
  FailureOr<Parts> take(ValueRange values);

  /// Like `get`, with bytes that nothing else will read.
  FailureOr<Tensor> getWritable(Value value);

  /// The shape of the value itself, which the parts of packed codes lack.
  Shape getShape(Value value) const;

  Bits getScalar(Value value) const { return scalars.at(value); }
  int64_t getInteger(OpFoldResult value) const;
  template <typename Range>
  Shape getIntegers(const Range &values) const {
    return llvm::map_to_vector<5>(
        values, [&](OpFoldResult value) { return getInteger(value); });
  }

  /// Gives values their parts, which must have the static sizes of their types.
  LogicalResult set(ValueRange values, ArrayRef<Tensor> parts,
                    StringRef subject = "result");

  /// Gives `op` a result with `elements` and the parameters of `model`.
  LogicalResult setLike(Operation *op, Value model, const Tensor &elements);

  void setScalar(Value value, Bits bits) { scalars[value] = bits; }

private:
  LogicalResult failWith(StringRef message);
  LogicalResult dispatch(Operation *op);
  LogicalResult applyKernels(Operation *op, ArrayRef<ScalarKernel> kernels);
  void release(ValueRange operands);

  Run &run;
  /// The subject of messages.
  Operation *current;
  DenseMap<Value, Parts> tensors;
  DenseMap<Value, Bits> scalars;
  DenseMap<Operation *, SmallVector<ScalarKernel, 1>> kernels;
  /// For tensors used only in their own block, the uses that have yet to run.
  /// Memory is freed after the last.
  DenseMap<Value, unsigned> usesLeft;
};

using Outcome = std::optional<LogicalResult>;

// Each of these evaluates the ops of one family, and gives none for any other.
Outcome evaluateBlockOp(Evaluator &evaluator, Operation *op);
Outcome evaluateQuantizeOp(Evaluator &evaluator, Operation *op);
Outcome evaluateWeightedOp(Evaluator &evaluator, Operation *op);
Outcome evaluateElementwiseOp(Evaluator &evaluator, Operation *op);
Outcome evaluatePoolOp(Evaluator &evaluator, Operation *op);
Outcome evaluateShapeOp(Evaluator &evaluator, Operation *op);
Outcome evaluateEmbeddingOp(Evaluator &evaluator, Operation *op);
Outcome evaluateCacheOp(Evaluator &evaluator, Operation *op);
Outcome evaluateAttentionOp(Evaluator &evaluator, Operation *op);
Outcome evaluateControlFlowOp(Evaluator &evaluator, Operation *op);
Outcome evaluateTensorOp(Evaluator &evaluator, Operation *op);
Outcome evaluateLinalgOp(Evaluator &evaluator, Operation *op);

} // namespace mlir::qops::reference

#endif // QOPS_LIB_REFERENCE_EVALUATOR_H
