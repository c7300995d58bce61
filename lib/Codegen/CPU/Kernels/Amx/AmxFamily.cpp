//===- AmxFamily.cpp - Kernels with their sums in AMX tiles ---------------===//

#include "AmxKernel.h"
#include "Codegen/CPU/Families.h"
#include "Codegen/CPU/Pack/PackOperands.h"

using namespace mlir;
using namespace mlir::qops;

/// An im2col copy of the input, as `[outer..., rows..., taps...,
/// contiguous...]`.
static Access gatherWindows(TensorBuilder &b, const MatrixProduct &c,
                            ArrayRef<Value> sizes) {
  const Access &input = c.input.data;
  auto dims = llvm::filter_to_vector(
      c.outerDims, [&](unsigned dim) { return moves(input, dim); });
  llvm::append_range(dims, llvm::concat<const unsigned>(c.rowDims, c.tapDims,
                                                        c.contiguousDims));
  Indices replacements(sizes.size(), b.getAffineConstantExpr(0)), indices;
  for (auto [loop, dim] : llvm::enumerate(dims)) {
    replacements[dim] = b.getAffineDimExpr(loop);
    indices.push_back(b.getAffineDimExpr(dim));
  }
  return {b.map(pick(sizes, dims), getElementTypeOrSelf(input.value),
                replaceLoops(input, replacements),
                [](ValueRange v) { return v[0]; }),
          indices};
}

namespace {
class AmxFamily : public KernelFamily {
public:
  explicit AmxFamily(CpuTarget target) : target(std::move(target)) {}

  SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) override {
    std::optional<MatrixProduct> product = MatrixProduct::match(c);
    // The kernel reads its input from a padded copy.
    if (!product || hasHugePadding(c.input.data.value))
      return {};
    SmallVector<qkernel::ScheduleAttr> schedules;
    bool isOneLine = product->getLineDims().size() == product->rowDims.size();
    for (bool gathers : {false, true})
      if (std::optional<AmxSchedule> s =
              AmxSchedule::get(*product, target, gathers);
          s && !(gathers && isOneLine))
        schedules.push_back(qkernel::AmxAttr::get(
            c.op->getContext(), target.name, s->rowsPerTask, gathers));
    return schedules;
  }

  double cycles(const Contraction &c, qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).cyclesPerElement;
  }

  LogicalResult verify(const Contraction &c,
                       qkernel::ScheduleAttr schedule) override {
    FailureOr<MatrixProduct> product = MatrixProduct::require(c);
    if (failed(product))
      return failure();
    if (!AmxSchedule::get(*product, target, /*gathers=*/false))
      return refuseSchedule(c) << "tiles need the target amx, and integers";
    if (c.isPacked() && cast<qkernel::AmxAttr>(schedule).getGather() &&
        product->getLineDims().size() != product->rowDims.size())
      return refuseSchedule(c)
             << "the input is not gathered; make this change before packing";
    return verifyInputRoom(*product, read(c, schedule));
  }

  std::string getName(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).getName();
  }

  int64_t getTaskStep(const Contraction &c,
                      qkernel::ScheduleAttr schedule) override {
    return read(c, schedule).rows;
  }

  PackedForm getPackedForm(const Contraction &c,
                           qkernel::ScheduleAttr schedule) override {
    return getPanelForm(*MatrixProduct::match(c), read(c, schedule));
  }

  FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                 qkernel::ScheduleAttr schedule) override {
    MatrixProduct product = *MatrixProduct::match(c);
    AmxSchedule s = read(c, schedule);
    if (s.gathers)
      product.input.data = gatherWindows(b, product, c.getSizes(b));
    return packOperands(b, product, s);
  }

  void emit(TensorBuilder &b, const Contraction &c,
            qkernel::ScheduleAttr schedule, const PackedOperands &operands,
            Value output) override {
    emitAmxKernel(b, *MatrixProduct::match(c), read(c, schedule), operands,
                  output);
  }

private:
  AmxSchedule read(const Contraction &c, qkernel::ScheduleAttr schedule) const {
    AmxSchedule s =
        *AmxSchedule::get(*MatrixProduct::match(c), target,
                          cast<qkernel::AmxAttr>(schedule).getGather());
    s.rowsPerTask = llvm::divideCeilSigned(schedule.getTask(), s.rows) * s.rows;
    return s;
  }

  CpuTarget target;
};
} // namespace

std::unique_ptr<KernelFamily> qops::createAmxFamily(const CpuTarget &target) {
  return std::make_unique<AmxFamily>(target);
}
