//===- WinogradWeights.cpp - Filters in Winograd's domain -----------------===//

#include "WinogradWeights.h"

#include "mlir/IR/Threading.h"
#include "qops/Dialect/IR/AdoptedConstants.h"

using namespace mlir;
using namespace mlir::qops;

namespace {
/// The sizes of the packed weights, including the padding inputs and columns.
struct PackedShape {
  int64_t samples, panels, inputs, width;
};
} // namespace

constexpr int64_t kFilterTaps = kWinogradTaps * kWinogradTaps;

static Value transformNow(TensorBuilder &b, const Contraction &c,
                          const CenteredWeights &centered,
                          const WinogradForm &form, const PackedShape &shape) {
  int64_t inputs = c.loopSizes[winograd::Input],
          outputs = c.loopSizes[winograd::Output];
  int64_t plane = shape.inputs * shape.width, side = form.getSide();
  std::vector<int16_t> packed(shape.samples * shape.panels * form.getPoints() *
                              plane);
  // Sets `to` to row `row` of G times the three equal parts of `from`.
  auto combine = [&](int64_t row, ArrayRef<int16_t> from, int16_t *to) {
    const int16_t *g = &form.weightTransform[row * kWinogradTaps];
    size_t n = from.size() / kWinogradTaps;
    for (size_t i : llvm::seq(n))
      to[i] = static_cast<int16_t>(g[0] * from[i] + g[1] * from[n + i] +
                                   g[2] * from[2 * n + i]);
  };
  parallelFor(
      b.getContext(), 0, shape.samples * shape.panels, [&](int64_t panel) {
        int64_t first = panel % shape.panels * shape.width;
        std::vector<int16_t> taps(kFilterTaps * plane),
            halfway(kWinogradTaps * plane);
        for (int64_t column : llvm::seq(std::min(shape.width, outputs - first)))
          for (int64_t tap : llvm::seq(kFilterTaps))
            for (int64_t input : llvm::seq(inputs))
              taps[tap * plane + (input / 2 * shape.width + column) * 2 +
                   input % 2] =
                  centered.get(panel / shape.panels * outputs + first + column,
                               tap * inputs + input);
        for (int64_t row : llvm::seq(side)) {
          combine(row, taps, halfway.data());
          for (int64_t column : llvm::seq(side))
            combine(column, halfway,
                    &packed[((panel * side + row) * side + column) * plane]);
        }
      });
  auto type = RankedTensorType::get(packed.size(), b.getI16Type());
  return arith::ConstantOp::create(
      b, adoptConstantAttr(type, std::move(packed), "packed"));
}

/// `[n][tap][rest]` to `[n * side][rest]`.
static Value applyToTaps(TensorBuilder &b, Value weights,
                         const WinogradForm &form) {
  Value g = b.constantTensor({form.getSide(), kWinogradTaps}, b.getI16Type(),
                             asBytes(form.weightTransform), "transform");
  Indices d = b.loops(3);
  SmallVector<Access> terms;
  for (int64_t tap : llvm::seq(kWinogradTaps)) {
    terms.push_back({weights, {d[0], b.getAffineConstantExpr(tap), d[2]}});
    terms.push_back({g, {d[1], b.getAffineConstantExpr(tap)}});
  }
  Sizes sizes = b.sizes(weights);
  sizes[1] = b.index(form.getSide());
  Value sums = b.map(sizes, b.getI16Type(), terms, [&](ValueRange v) {
    Value sum = b.like(v[0], 0);
    for (int64_t tap : llvm::seq(kWinogradTaps))
      sum = b.add(b.mul(v[2 * tap], v[2 * tap + 1]), sum);
    return sum;
  });
  return b.merge(sums, 0);
}

static Value emitTransform(TensorBuilder &b, const Contraction &c,
                           const CenteredWeights &centered,
                           const WinogradForm &form, const PackedShape &shape) {
  int64_t inputs = c.loopSizes[winograd::Input],
          outputs = c.loopSizes[winograd::Output];
  Value w = b.reshape(centered.getTensor(),
                      {shape.samples, outputs, kFilterTaps, inputs});
  Sizes before(4, b.index(0)), after = before;
  after[1] = b.index(shape.panels * shape.width - outputs);
  after[3] = b.index(shape.inputs - inputs);
  w = b.pad(w, before, after, b.constant(b.getI16Type(), 0));

  int64_t panels = shape.samples * shape.panels,
          plane = shape.inputs * shape.width;
  w = b.transpose(
      b.reshape(w, {panels, shape.width, kFilterTaps * shape.inputs / 2, 2}),
      {0, 2, 1, 3});
  w = applyToTaps(
      b, b.reshape(w, {panels, kWinogradTaps, kWinogradTaps * plane}), form);
  return applyToTaps(
      b, b.reshape(w, {panels * form.getSide(), kWinogradTaps, plane}), form);
}

Value qops::packWinogradWeights(TensorBuilder &b, const Contraction &c,
                                const CenteredWeights &centered,
                                const WinogradSchedule &schedule) {
  PackedShape shape = {CenteredWeights::countSamples(c),
                       llvm::divideCeilSigned(c.loopSizes[winograd::Output],
                                              schedule.getWidth()),
                       llvm::divideCeilSigned(c.loopSizes[winograd::Input], 2) *
                           2,
                       schedule.getWidth()};
  return (centered.isConstant() ? transformNow : emitTransform)(
      b, c, centered, *schedule.form, shape);
}
