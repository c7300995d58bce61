//===- OpLowering.h - The context in which one op is lowered ----*- C++ -*-===//
//
// Gives an op's operands as plain tensors with checked parameters, makes its
// run-time checks, and casts its results to the types it declared.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CONVERSION_QOPSTOLINALG_OPLOWERING_H
#define QOPS_LIB_CONVERSION_QOPSTOLINALG_OPLOWERING_H

#include "qops/Builders/TensorBuilder.h"
#include "qops/Conversion/QopsToLinalg.h"
#include "qops/Dialect/IR/Ops.h"

namespace mlir::qops {

/// The tensors that one value is made of; see `getPartTypes`.
using Parts = SmallVector<Value>;

/// An operand that is plain, or quantized with a scale and a zero point.
struct Operand {
  /// `scale` or `zeroPoint`, read along the axis of the data at `indices`.
  Access at(Value parameter, ArrayRef<AffineExpr> indices) const;

  Value data;
  std::optional<Quantization> quantization;
  /// Each a scalar, or a tensor with one value for each slice along the axis.
  Value scale, zeroPoint;
  /// The parts after the data, for a result with the same parameters.
  Parts parameters;
};

/// Reports a quantized type that we cannot lower, or cannot lower in `op`.
LogicalResult checkQuantizedTypes(Operation *op);

/// How one op is lowered, and what became of its checks.
struct LoweringState {
  bool emitsChecks = true;
  bool keepsCheckValues = false;
  bool sawFailingCheck = false;
  bool keepsKernelOps = false;
  bool checksBagsLast = false;
};

class OpLowering : public TensorBuilder {
public:
  OpLowering(Operation *op, ArrayRef<ValueRange> converted, OpBuilder &builder,
             LoweringState &state)
      : TensorBuilder(op->getLoc(), builder), op(op), converted(converted),
        state(state) {}

  Operation *getOp() const { return op; }

  /// Whether an op that has a `qkernel` form should be lowered to that.
  bool keepsKernelOps() const { return state.keepsKernelOps; }

  bool checksBagsLast() const {
    return state.emitsChecks && state.checksBagsLast;
  }

  /// The parts of `value`, an operand of the op, unchecked.
  Parts getParts(Value value);

  /// `value`, an operand of the op, with its parameters checked.
  Operand read(Value value);

  /// `data` under the quantization of `type`, with checked run-time
  /// `parameters`. `sizes` are those of the data, which may not exist yet.
  Operand withParameters(Type type, Value data, ArrayRef<Value> sizes,
                         Parts parameters);

  /// Stops with `problem` unless `condition` holds. As in `qops.assert`, `{0}`
  /// and so on stand for `values`.
  void require(Value condition, const Twine &problem, ValueRange values = {});

  /// Stops with `problem` unless `holds` for every element of `operands`, which
  /// are scalars or tensors of one shape. The message's values are the first
  /// elements that fail, and then `others`.
  void requireAll(ValueRange operands, Body holds, const Twine &problem,
                  ValueRange others = {});

  /// The two halves of `requireAll`, if an operand is a tensor. `isOk` is what
  /// the first gave.
  Value holdsForAll(ValueRange operands, Body holds);
  void requireAllHeld(Value isOk, ValueRange operands, Body holds,
                      const Twine &problem, ValueRange others = {});

  /// Checks that two sizes, `{0}` and `{1}`, agree, and returns the one that is
  /// better known.
  Value unify(Value lhs, Value rhs, const Twine &problem);

  /// What `find` gives for a message, computed only if `isOk` is false, so that
  /// good data pays nothing for it. Otherwise the values are `placeholders`.
  SmallVector<Value> findCulprit(Value isOk, ValueRange placeholders,
                                 function_ref<SmallVector<Value>()> find);

  /// `tensor`, whose sizes are checked to be `sizes`, with a type that says so.
  Value refine(Value tensor, ArrayRef<Value> sizes);

  /// `sizes`, checked against the static ones of `type`, the op's result's by
  /// default.
  Sizes getResultSizes(Sizes sizes, Type type = {});

  /// Broadcasts as NumPy does, refining both tensors. The `lhsSkip` and
  /// `rhsSkip` last dimensions take no part. The results are read at the first
  /// loops.
  Sizes broadcast(Access &lhs, Access &rhs, int64_t lhsSkip = 0,
                  int64_t rhsSkip = 0);

  /// `q - z` in `f32`, rounded once.
  Value center(Value element, Value zeroPoint,
               const Quantization &quantization);

  /// `q - z` in `i32`, for 8-bit storage.
  Value centerInteger(Value element, Value zeroPoint,
                      const Quantization &quantization);

  /// The element of `operand` that stands for real zero.
  Value getRealZero(const Operand &operand);

private:
  Operation *op;
  ArrayRef<ValueRange> converted;
  LoweringState &state;
};

/// `data` followed by the parameters of `source`.
Parts withParametersOf(Value data, const Operand &source);

/// Whether `value` is a constant without infinities and NaNs.
bool isFiniteConstant(Value value);

/// Lowers one kind of op with a function that returns the parts of all its
/// results.
class LoweringPatterns {
public:
  LoweringPatterns(const TypeConverter &converter, RewritePatternSet &patterns,
                   const QopsToLinalgOptions &options)
      : converter(converter), patterns(patterns), options(options) {}

  template <typename Op, typename View = Op>
  void add(Parts (*lower)(OpLowering &, View)) {
    addLowering(Op::getOperationName(), [lower](OpLowering &b) {
      if constexpr (std::is_pointer_v<View>)
        return lower(b, b.getOp());
      else
        return lower(b, cast<View>(b.getOp()));
    });
  }

private:
  void addLowering(StringRef name, std::function<Parts(OpLowering &)> lower);

  const TypeConverter &converter;
  RewritePatternSet &patterns;
  QopsToLinalgOptions options;
};

void addAttentionLowerings(LoweringPatterns &patterns);
void addElementwiseLowerings(LoweringPatterns &patterns);
void addEmbeddingLowerings(LoweringPatterns &patterns);
void addPoolLowerings(LoweringPatterns &patterns);
void addQuantizeLowerings(LoweringPatterns &patterns);
void addCacheLowerings(LoweringPatterns &patterns);
void addRotaryLowerings(LoweringPatterns &patterns);
void addShapeLowerings(LoweringPatterns &patterns);
void addWeightedLowerings(LoweringPatterns &patterns);

} // namespace mlir::qops

#endif // QOPS_LIB_CONVERSION_QOPSTOLINALG_OPLOWERING_H
