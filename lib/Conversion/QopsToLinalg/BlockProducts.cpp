//===- BlockProducts.cpp - FC and matmul with blocked weights -------------===//
//
// The input is flattened to `M` rows. Each result is then two loops, which read
// the weights where they are packed:
//
//   y = bias[n]
//   for each block:
//     t = sum over its k of x[m, k] * (w[n, k] - zw[n, block])
//     y = fma(t, scale of the block, y)
//
//===----------------------------------------------------------------------===//

#include "Blocks.h"
#include "Output.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "qops/Dialect/Kernel/Ops.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The operands of `[M, K]` times `[N, K]`, whose sizes are checked. `N` is not
/// 0, and neither is `K`.
struct BlockProduct {
  /// `f32 [M, K]`; or `i8` codes `[M, Kp]`, whose padding is 0.
  Value input;
  /// `f32 [M, blocks]` beside codes, and otherwise null.
  Value inputScales;
  /// Their padding may hold any code.
  Blocks weights;
  /// `f32 [N]`, or null.
  Value bias;
};
} // namespace

/// Inside a body: the sum `t` of `block` for one result, as an `f32`.
static Value sumBlock(OpLowering &b, const BlockProduct &product, Value row,
                      Value column, Value block) {
  const Blocks &w = product.weights;
  Value zeroPoint = w.getZeroPoint(
      b, w.zeroPoints ? b.extract(w.zeroPoints, {column, block}) : Value());
  Value first = b.mul(block, w.type.getBlockSize());
  Value end = b.min(b.add(first, w.type.getBlockSize()), b.index(w.depth));
  auto step = [&](Value k, ValueRange t) -> SmallVector<Value> {
    Value byte =
        b.extract(w.bytes, {column, b.div(k, w.type.getCodesPerByte())});
    Value weight = b.sub(w.getCode(b, byte, k), zeroPoint);
    Value x = b.extract(product.input, {row, k});
    if (product.inputScales)
      return {b.add(t[0], b.mul(b.convert(x, b.getI32Type()), weight))};
    return {math::FmaOp::create(b, x, b.toF32(weight), t[0])};
  };
  Value zero = product.inputScales ? b.i32(0) : b.f32(0);
  return b.toF32(b.loop(first, end, 1, zero, step)[0]);
}

/// The `f32 [M, N]` result, from one op of the kernel dialect.
static Value createKernelOp(OpLowering &b, const BlockProduct &product) {
  const Blocks &w = product.weights;
  Value input = product.input, none = b.index(0);
  int64_t block = w.type.getBlockSize();
  // Zeros change no sum of floats, since one that starts as 0 is never -0.
  if (!product.inputScales)
    input = b.pad(input, {none, none},
                  {none, b.index(llvm::alignTo(w.depth, block) - w.depth)},
                  b.f32(0));
  Sizes sizes = {b.size(input, 0), b.size(w.bytes, 0)};
  auto [shape, dynamicSizes] = decomposeMixedValues(getAsOpFoldResult(sizes));
  auto format = qkernel::FormatAttr::get(b.getIntegerType(w.type.getBits()),
                                         w.type.getIsSigned());
  return qkernel::BlockContractOp::create(
             b, RankedTensorType::get(shape, b.getF32Type()), dynamicSizes,
             shape, block, input, product.inputScales, /*offsets=*/nullptr,
             w.bytes, format, /*layout=*/nullptr, w.scales, w.zeroPoints,
             product.bias, /*schedule=*/nullptr, /*output=*/nullptr)
      .getResult();
}

/// The same, from linalg.
static Value multiplyBlocks(OpLowering &b, const BlockProduct &product) {
  const Blocks &w = product.weights;
  Sizes sizes = {b.size(product.input, 0), b.size(w.bytes, 0)};
  Access bias = {b.f32(0), {}};
  if (product.bias)
    bias = {product.bias, {b.getAffineDimExpr(1)}};
  return b.map(sizes, b.getF32Type(), bias, [&](ValueRange start) {
    Value row = b.position(0), column = b.position(1);
    auto step = [&](Value block, ValueRange y) -> SmallVector<Value> {
      Value t = sumBlock(b, product, row, column, block);
      Value scale = b.toF32(b.extract(w.scales, {column, block}));
      if (product.inputScales)
        scale = b.mul(b.extract(product.inputScales, {row, block}), scale);
      return {math::FmaOp::create(b, t, scale, y[0])};
    };
    return b.loop(b.index(0), b.size(w.scales, 1), 1, start, step)[0];
  });
}

/// All dimensions but the last as one group, and the last as another.
static SmallVector<ReassociationIndices> groupRows(int64_t rank) {
  auto leading = llvm::seq(rank - 1);
  return {ReassociationIndices(leading.begin(), leading.end()), {rank - 1}};
}

static Value flattenRows(OpLowering &b, Value tensor) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  if (rank == 1)
    return b.split(tensor, 0, b.index(1), b.size(tensor, 0));
  return b.createOrFold<tensor::CollapseShapeOp>(tensor, groupRows(rank));
}

static Value restoreRows(OpLowering &b, Value matrix, const Sizes &sizes) {
  if (sizes.size() <= 2)
    return sizes.size() == 1 ? b.merge(matrix, 0) : matrix;
  auto type = RankedTensorType::get(getStaticShape(sizes), b.getF32Type());
  // Upstream cannot lower an expansion into several `?`.
  if (type.getNumDynamicDims() > 1)
    return tensor::ReshapeOp::create(b, type, matrix,
                                     tensor::FromElementsOp::create(b, sizes));
  return tensor::ExpandShapeOp::create(b, type, matrix, groupRows(sizes.size()),
                                       getAsOpFoldResult(sizes));
}

/// `codes`, a matrix, with 0 from column `depth` on.
static Value clearPadding(OpLowering &b, Value codes, int64_t depth) {
  if (getConstantIntValue(b.size(codes, 1)) == depth)
    return codes;
  return b.map(b.sizes(codes), b.getI8Type(), b.each(codes), [&](ValueRange v) {
    Value isPadding = b.lessEqual(b.index(depth), b.position(1));
    return b.select(isPadding, b.like(v[0], 0), v[0]);
  });
}

Value qops::lowerBlockProduct(OpLowering &b, WeightedOpInterface op,
                              Value bias) {
  Blocks weights = Blocks::read(b, op.getWeights());
  Value depth = b.index(weights.depth);
  Parts input;
  if (isBlocked(op.getInput().getType())) {
    input = Blocks::read(b, op.getInput()).getParts();
  } else {
    input = b.getParts(op.getInput());
    b.unify(b.sizes(input[0]).back(), depth,
            "input and weights disagree in the dimension that is summed: {0} "
            "and {1}");
  }
  Sizes sizes = b.sizes(input[0]);
  sizes.back() = b.size(weights.bytes, 0);
  Output output(b, sizes);
  sizes = output.getSizes();

  Value y;
  if (weights.depth == 0 || llvm::is_contained(getStaticShape(sizes), 0)) {
    Access start = {b.f32(0), {}};
    if (bias)
      start = {bias, {b.getAffineDimExpr(sizes.size() - 1)}};
    y = b.map(sizes, b.getF32Type(), start, [](ValueRange v) { return v[0]; });
  } else {
    for (Value &part : input) {
      Sizes own = sizes;
      own.back() = input.size() == 1 ? depth : b.sizes(part).back();
      part = flattenRows(b, b.refine(part, own));
    }
    BlockProduct product = {input[0], {}, weights, bias};
    if (input.size() > 1)
      product.inputScales = input[1];
    if (product.inputScales && !op.getInput().getDefiningOp<QuantizeOp>())
      product.input = clearPadding(b, product.input, weights.depth);
    y = b.keepsKernelOps() ? createKernelOp(b, product)
                           : multiplyBlocks(b, product);
    y = restoreRows(b, y, sizes);
  }
  if (op.getActivation() == Activation::None)
    return y;
  return output.map(sizes, {b.each(y)}, /*mayBeNaN=*/true,
                    [](ValueRange v) { return v[0]; });
}
