//===- OpLowering.cpp - The context in which one op is lowered ------------===//

#include "OpLowering.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "qops/Dialect/IR/Constants.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

Access Operand::at(Value parameter, ArrayRef<AffineExpr> indices) const {
  if (!isa<TensorType>(parameter.getType()))
    return {parameter, {}};
  return {parameter, {indices[*quantization->axis]}};
}

Parts qops::withParametersOf(Value data, const Operand &source) {
  Parts parts = {data};
  llvm::append_range(parts, source.parameters);
  return parts;
}

bool qops::isFiniteConstant(Value value) {
  if (FloatAttr scalar; matchPattern(value, m_Constant(&scalar)))
    return scalar.getValue().isFinite();
  std::optional<ConstantData> data = ConstantData::of(value);
  return data && llvm::all_of(data->getElements<float>(),
                              [](float x) { return std::isfinite(x); });
}

Parts OpLowering::getParts(Value value) {
  auto position = llvm::find(op->getOperands(), value);
  Parts parts(converted[position - op->operand_begin()]);
  // Keep what a producer knows of its sizes.
  for (Value &part : parts)
    while (auto cast = part.getDefiningOp<tensor::CastOp>()) {
      if (!tensor::canFoldIntoConsumerOp(cast))
        break;
      part = cast.getSource();
    }
  return parts;
}

Operand OpLowering::read(Value value) {
  // The parameters that a quantize chooses for each row are valid, and checking
  // them would take two more loops.
  auto quantize = value.getDefiningOp<QuantizeOp>();
  auto dynamic = dyn_cast<DynamicType>(getElementTypeOrSelf(value));
  bool isValid =
      quantize && !quantize.getScale() && dynamic && dynamic.getAxis();
  llvm::SaveAndRestore checks(state.emitsChecks, state.emitsChecks && !isValid);
  Parts parts = getParts(value);
  return withParameters(value.getType(), parts.front(), sizes(parts.front()),
                        Parts(llvm::drop_begin(parts)));
}

/// A scalar if the values are all the same, or else a tensor of them.
template <typename T>
static Value getParameter(TensorBuilder &b, ArrayRef<T> values, Type type) {
  if (llvm::all_equal(values))
    return b.constant(type, values.front());
  return b.constantTensor({static_cast<int64_t>(values.size())}, type,
                          asBytes(values), "parameters");
}

Operand OpLowering::withParameters(Type type, Value data, ArrayRef<Value> sizes,
                                   Parts parameters) {
  Operand operand{data, Quantization::of(type), {}, {}, std::move(parameters)};
  if (!operand.quantization)
    return operand;
  const Quantization &q = *operand.quantization;
  StringRef miscounted = "has {1} parameters for an axis of {0} slices";
  Sizes refined(sizes);

  if (q.isStatic()) {
    if (q.axis)
      refined[*q.axis] =
          unify(sizes[*q.axis], index(q.scales.size()), miscounted);
    operand.scale = getParameter<float>(*this, q.scales, getF32Type());
    operand.zeroPoint = getParameter<int32_t>(
        *this, llvm::to_vector_of<int32_t>(q.zeroPoints), getI32Type());
  } else {
    if (q.axis) {
      Value &count = refined[*q.axis];
      for (Value parameter : operand.parameters)
        count = unify(count, size(parameter, 0), miscounted);
      for (Value &parameter : operand.parameters)
        parameter = refine(parameter, count);
    }
    auto unpack = [&](Value tensor) {
      return q.axis ? tensor : extract(tensor);
    };
    operand.scale = unpack(operand.parameters[0]);
    operand.zeroPoint = unpack(operand.parameters[1]);
    requireAll(
        operand.scale,
        [&](ValueRange v) {
          Value isNormal = lessEqual(f32(FLT_MIN), v[0]);
          return both(isNormal, lessEqual(v[0], f32(FLT_MAX)));
        },
        "scale is not positive and normal: {0}");
    if (q.is8Bit())
      requireAll(
          operand.zeroPoint,
          [&](ValueRange v) {
            Value isAbove = lessEqual(i32(q.min), v[0]);
            return both(isAbove, lessEqual(v[0], i32(q.max)));
          },
          "zero point beside a scale is {0}, expected " + Twine(q.min) +
              " to " + Twine(q.max));
  }
  if (data)
    operand.data = refine(data, refined);
  return operand;
}

// Not a `tensor.cast`: upstream folds that into the producer, which would then
// assume the size before it is checked, and fold the check away.
Value OpLowering::refine(Value tensor, ArrayRef<Value> sizes) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  bool addsNothing =
      llvm::equal(shape, getStaticShape(sizes), [](int64_t has, int64_t known) {
        return ShapedType::isStatic(has) || ShapedType::isDynamic(known);
      });
  if (addsNothing)
    return tensor;
  Sizes refined = this->sizes(tensor);
  for (auto [size, known] : llvm::zip(refined, sizes))
    if (getConstantIntValue(known))
      size = known;
  return slice(tensor, refined);
}

Sizes OpLowering::getResultSizes(Sizes sizes, Type type) {
  auto declared = cast<ShapedType>(type ? type : op->getResult(0).getType());
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (!declared.isDynamicDim(dim))
      size = unify(size, index(declared.getDimSize(dim)),
                   "result dimension " + Twine(dim) +
                       " is {0}, expected {1} as its type says");
  return sizes;
}

Sizes OpLowering::broadcast(Access &lhs, Access &rhs, int64_t lhsSkip,
                            int64_t rhsSkip) {
  // Whether a size stretches goes by the op's own types, not by what is known.
  struct Side {
    Access &access;
    ArrayRef<int64_t> declared;
    Sizes sizes;
  };
  auto getSide = [&](Access &access, unsigned operand, int64_t skip) {
    auto type = cast<ShapedType>(op->getOperand(operand).getType());
    return Side{access, type.getShape().drop_back(skip), sizes(access.value)};
  };
  Side sides[] = {getSide(lhs, 0, lhsSkip), getSide(rhs, 1, rhsSkip)};
  size_t rank = std::max(sides[0].declared.size(), sides[1].declared.size());

  Sizes result(rank);
  auto forEachFullSize = [&](function_ref<void(Side &, size_t, size_t)> visit) {
    for (Side &side : sides)
      for (auto [dim, size] : llvm::enumerate(side.declared))
        if (size != 1)
          visit(side, dim, dim + rank - side.declared.size());
  };
  forEachFullSize([&](Side &side, size_t dim, size_t loop) {
    result[loop] = !result[loop]
                       ? side.sizes[dim]
                       : unify(result[loop], side.sizes[dim],
                               "operands disagree in dimension " + Twine(loop) +
                                   " of the result: {0} and {1}");
  });
  for (Value &size : result)
    size = size ? size : index(1);
  result = getResultSizes(result);

  // A 1 that meets only 1s is not stretched, and must not look so to fusion.
  for (Side &side : sides)
    for (size_t loop : llvm::seq(rank - side.declared.size(), rank))
      side.access.indices.push_back(isOneInteger(result[loop])
                                        ? getAffineDimExpr(loop)
                                        : getAffineConstantExpr(0));
  forEachFullSize([&](Side &side, size_t dim, size_t loop) {
    side.sizes[dim] = result[loop];
    side.access.indices[dim] = getAffineDimExpr(loop);
  });
  for (Side &side : sides)
    side.access.value = refine(side.access.value, side.sizes);
  return result;
}

Value OpLowering::centerInteger(Value element, Value zeroPoint,
                                const Quantization &quantization) {
  return sub(convert(element, getI32Type(), quantization.isSigned()),
             zeroPoint);
}

Value OpLowering::center(Value element, Value zeroPoint,
                         const Quantization &quantization) {
  if (quantization.is8Bit() || isZeroInteger(zeroPoint))
    return toF32(centerInteger(element, zeroPoint, quantization));
  Value wide = convert(element, getI64Type());
  return toF32(sub(wide, convert(zeroPoint, getI64Type())));
}

Value OpLowering::getRealZero(const Operand &operand) {
  Type element = getElementTypeOrSelf(operand.data);
  return operand.quantization ? convert(operand.zeroPoint, element)
                              : constant(element, 0);
}

namespace {
class LoweringPattern : public ConversionPattern {
public:
  LoweringPattern(const TypeConverter &converter, StringRef name,
                  MLIRContext *context, const QopsToLinalgOptions &options,
                  std::function<Parts(OpLowering &)> lower)
      : ConversionPattern(converter, name, /*benefit=*/2, context),
        options(options), lower(std::move(lower)) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                  ConversionPatternRewriter &rewriter) const final {
    if (failed(checkQuantizedTypes(op)))
      return failure();
    bool *sawFailingCheck = options.sawFailingCheck;
    LoweringState state{options.emitChecks, options.keepCheckValues,
                        sawFailingCheck && *sawFailingCheck,
                        options.keepKernelOps, options.checkBagsLast};
    OpLowering b(op, operands, rewriter, state);
    Parts parts = lower(b);
    SmallVector<SmallVector<Value>> results;
    const Value *part = parts.begin();
    for (Type resultType : op->getResultTypes()) {
      results.emplace_back();
      for (Type type : getPartTypes(resultType))
        results.back().push_back(castTo(b, *part++, type));
    }
    if (state.sawFailingCheck) {
      if (!sawFailingCheck)
        return rewriter.notifyMatchFailure(op, "a check is known to fail");
      *sawFailingCheck = true;
    }
    rewriter.replaceOpWithMultiple(op, std::move(results));
    return success();
  }

private:
  static Value castTo(OpLowering &b, Value part, Type type) {
    if (part.getType() == type)
      return part;
    part = b.refine(part, b.getResultSizes(b.sizes(part), type));
    return part.getType() == type ? part
                                  : tensor::CastOp::create(b, type, part);
  }

  QopsToLinalgOptions options;
  std::function<Parts(OpLowering &)> lower;
};
} // namespace

void LoweringPatterns::addLowering(StringRef name,
                                   std::function<Parts(OpLowering &)> lower) {
  patterns.add<LoweringPattern>(converter, name, patterns.getContext(), options,
                                std::move(lower));
}
