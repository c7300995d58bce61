//===- RaisePools.cpp - Linalg pools and means as qops ops ----------------===//

#include "RaisePools.h"

#include "Codes.h"
#include "Dialect/Transforms/Rewriting.h"
#include "Elements.h"
#include "LinalgIdioms.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cfloat>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A 2-D linalg pool whose windows one of ours can give.
struct UpstreamPool {
  /// The init and any padding must be a value that `isNeutral`.
  static std::optional<UpstreamPool> of(Operation *op,
                                        function_ref<bool(Value)> isNeutral);

  template <typename PoolOp>
  PoolOp create(ImplicitLocOpBuilder &b, Value image, Type element) {
    typename PoolOp::Properties properties;
    properties.setKernel(b.getDenseI64ArrayAttr(kernel));
    properties.setStrides(b.getDenseI64ArrayAttr(strides));
    properties.setDilations(b.getDenseI64ArrayAttr(dilations));
    properties.setPadding(b.getDenseI64ArrayAttr(input.padding));
    properties.setLayout(LayoutAttr::get(b.getContext(), layout));
    return PoolOp::create(b, TypeRange(type.clone(element)), ValueRange(image),
                          properties);
  }

  PaddedImage input;
  Layout layout;
  RankedTensorType type;
  SmallVector<int64_t> kernel, strides, dilations;
};

/// A sum of a 4-D tensor over some of its dimensions.
struct DimensionSum {
  static std::optional<DimensionSum> of(Value sums);

  Value terms;
  SmallVector<unsigned> dims;
};
} // namespace

std::optional<UpstreamPool>
UpstreamPool::of(Operation *op, function_ref<bool(Value)> isNeutral) {
  if (op->getNumResults() != 1 || !isNeutral(skipFill(op->getOperand(2))))
    return std::nullopt;
  auto getSteps = [&](StringRef name) {
    auto steps = op->getAttrOfType<DenseIntElementsAttr>(name);
    return steps ? llvm::to_vector(steps.getValues<int64_t>())
                 : SmallVector<int64_t>(2, 1);
  };
  Layout layout = isa<linalg::PoolingNchwMaxOp, linalg::PoolingNchwSumOp>(op)
                      ? Layout::NCHW
                      : Layout::NHWC;
  std::array<int64_t, 2> spatial = ImageAxes::of(layout).spatial;
  UpstreamPool pool = {
      PaddedImage::of(op->getOperand(0), spatial, isNeutral),
      layout,
      cast<RankedTensorType>(op->getResult(0).getType()),
      llvm::to_vector(cast<ShapedType>(op->getOperand(1).getType()).getShape()),
      getSteps("strides"),
      getSteps("dilations")};
  auto image = cast<RankedTensorType>(pool.input.image.getType());
  if (image.getEncoding() || pool.type.getEncoding() ||
      image.getElementType() != pool.type.getElementType())
    return std::nullopt;
  for (size_t i : {0, 1}) {
    int64_t size = image.getDimSize(spatial[i]);
    int64_t windows = pool.type.getDimSize(spatial[i]);
    WindowAxis axis = {pool.kernel[i], pool.strides[i], pool.dilations[i],
                       pool.input.padding[i]};
    for (int64_t number : {axis.kernel, axis.stride, axis.dilation})
      if (number < 1 || number > INT16_MAX)
        return std::nullopt;
    if (size < 1 || windows < 1)
      return std::nullopt;
    // For `ceil_mode`, torch-mlir pads further than the last window reaches.
    int64_t reach = (windows - 1) * axis.stride + axis.getExtent();
    pool.input.padding[i + 2] = axis.padAfter =
        std::max<int64_t>(reach - axis.padBefore - size, 0);
    int64_t padding = std::max(axis.padBefore, axis.padAfter);
    // Every window must have an element of the image.
    if (axis.getOutputSize(size) != windows || padding >= axis.getExtent() ||
        (padding > 0 && axis.dilation > 1))
      return std::nullopt;
  }
  return pool;
}

Value qops::raiseMaxPool(ImplicitLocOpBuilder &b, Operation *op) {
  if (!isa<linalg::PoolingNchwMaxOp, linalg::PoolingNhwcMaxOp>(op))
    return {};
  Type element = getElementTypeOrSelf(op->getOperand(0));
  auto pool = UpstreamPool::of(op, [&](Value value) {
    std::optional<double> constant = getUniformConstant(value);
    return constant && *constant <= (element.isF32() ? -FLT_MAX : INT8_MIN);
  });
  if (!pool)
    return {};
  Value image = pool->input.image;
  if (element.isF32() && isFromIntegers(image))
    return pool->create<MaxPool2DOp>(b, image, element);
  if (!element.isSignlessInteger(8))
    return {};
  element = getUnscaledType(b.getContext(), 0);
  image = joinParts(b, cast<RankedTensorType>(image.getType()).clone(element),
                    image);
  return splitIntoParts(b, pool->create<MaxPool2DOp>(b, image, element))[0];
}

std::optional<DimensionSum> DimensionSum::of(Value sums) {
  if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
          sums.getDefiningOp()))
    sums = sums.getDefiningOp()->getOperand(0);
  auto op = sums.getDefiningOp<linalg::LinalgOp>();
  if (!op || op->getNumOperands() != 2 || op.getNumLoops() != 4 ||
      op.getNumReductionLoops() == 0 || !isZero(op.getDpsInits()[0]) ||
      !op.getIndexingMapsArray().front().isIdentity())
    return std::nullopt;
  auto add = dyn_cast<arith::AddFOp>(op.getBlock()->front());
  if (!add || op.getBlock()->getTerminator()->getOperand(0) != add ||
      !std::is_permutation(add->operand_begin(), add->operand_end(),
                           op.getBlock()->args_begin()))
    return std::nullopt;
  SmallVector<unsigned> written, parallel;
  for (AffineExpr index : op.getIndexingMapsArray().back().getResults())
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      written.push_back(loop.getPosition());
  op.getParallelDims(parallel);
  DimensionSum sum = {op.getDpsInputs()[0], {}};
  op.getReductionDims(sum.dims);
  return written == parallel ? std::optional(sum) : std::nullopt;
}

/// The codes behind `terms`, if a pool can add them.
static Value getPooledCodes(ImplicitLocOpBuilder &b, Value terms) {
  Codes codes({terms, {}});
  return findOperandObstacle("input", codes.getStart()).empty() ? codes.emit(b)
                                                                : Value();
}

static Value raiseMean(ImplicitLocOpBuilder &b, Value sums,
                       function_ref<bool(int64_t)> isCount) {
  std::optional<DimensionSum> sum = DimensionSum::of(sums);
  if (!sum)
    return {};
  auto getShape = [](Value v) {
    return llvm::to_vector(cast<ShapedType>(v.getType()).getShape());
  };
  // TOSA sums over one dimension at a time.
  if (auto inner = DimensionSum::of(sum->terms);
      inner && inner->dims.size() == 1) {
    SmallVector<int64_t> kept = getShape(inner->terms);
    kept[inner->dims[0]] = 1;
    if (kept != getShape(sum->terms))
      return {};
    sum->terms = inner->terms;
    sum->dims.push_back(inner->dims[0]);
    llvm::sort(sum->dims);
  }
  Layout layout = sum->dims[0] == 1 ? Layout::NHWC : Layout::NCHW;
  auto [height, width] = ImageAxes::of(layout).spatial;
  SmallVector<int64_t> shape = getShape(sum->terms);
  auto result = cast<RankedTensorType>(sums.getType());
  if (!llvm::equal(sum->dims, ArrayRef{height, width}) || shape[height] < 1 ||
      shape[width] < 1 || !isCount(shape[height] * shape[width]) ||
      !isReshapeTarget(result))
    return {};
  Value codes = getPooledCodes(b, sum->terms);
  if (!codes)
    return {};
  shape[height] = shape[width] = 1;
  AvgPool2DOp::Properties properties;
  properties.setGlobal(b.getUnitAttr());
  properties.setLayout(LayoutAttr::get(b.getContext(), layout));
  properties.setOperandSegmentSizes({1, 0, 0});
  return reshape(b,
                 AvgPool2DOp::create(b, TypeRange(result.clone(shape)),
                                     ValueRange(codes), properties),
                 result);
}

Value qops::raiseAveragePool(ImplicitLocOpBuilder &b, Operation *op) {
  Value element = getElement(op);
  Operation *scaling = element ? element.getDefiningOp() : nullptr;
  if (!isa_and_present<arith::DivFOp, arith::MulFOp>(scaling))
    return {};
  std::optional<WithParameter> step = WithParameter::of(scaling);
  Value sums =
      step && !step->parameter.axis ? getAligned(step->element) : Value();
  if (!sums || !isFloatTensor(sums) ||
      sums.getType() != op->getResult(0).getType())
    return {};
  auto isCount = [&](int64_t count) {
    auto terms = static_cast<float>(count);
    return step->parameter.values[0] ==
           (isa<arith::DivFOp>(scaling) ? terms : 1 / terms);
  };
  Operation *sum = sums.getDefiningOp();
  if (!isa_and_present<linalg::PoolingNchwSumOp, linalg::PoolingNhwcSumOp>(sum))
    return raiseMean(b, sums, isCount);

  std::optional<UpstreamPool> pool = UpstreamPool::of(sum, isZero);
  if (!pool || !isCount(pool->kernel[0] * pool->kernel[1]))
    return {};
  Value codes = getPooledCodes(b, pool->input.image);
  if (!codes)
    return {};
  auto average = pool->create<AvgPool2DOp>(b, codes, b.getF32Type());
  average.getProperties().setOperandSegmentSizes({1, 0, 0});
  average.setCountPadding(true);
  return average;
}
