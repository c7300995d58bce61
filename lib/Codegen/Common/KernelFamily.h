//===- KernelFamily.h - One way to run contractions -------------*- C++ -*-===//
//
// A family is a kind of kernel, such as Winograd or `mma`, with the attribute
// that holds its schedules. The passes that select, pack and emit know families
// only through this interface.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_CODEGEN_COMMON_KERNELFAMILY_H
#define QOPS_LIB_CODEGEN_COMMON_KERNELFAMILY_H

#include "Contraction.h"

namespace mlir::qops {

/// What the kernel of a schedule needs of a `qkernel.packed_contract`.
struct PackedForm {
  qkernel::FormatAttr input, weights;
  qkernel::LayoutAttr layout;
  /// The fewest elements that the packed weights can have; dynamic if unknown.
  int64_t weightCount = ShapedType::kDynamic;
  size_t tables = 0;
  /// With more than one, the result has the sums of each in a first dimension.
  int64_t splits = 1;
  /// Whether the kernel tests for a halo, corrects for zero points itself, and
  /// starts from more than a single factor.
  bool takesHalo = false, takesZeroPoints = false, takesTerms = false;
};

/// An object is made for one target, and may remember what it has worked out
/// about the last contraction that it matched.
class KernelFamily {
public:
  virtual ~KernelFamily() = default;

  /// Every schedule that is worth pricing; none if the family cannot run `c`.
  virtual SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) = 0;

  /// What a model of the target expects one element of the result to take.
  /// `schedule` is one that `match` has just given.
  virtual double cycles(const Contraction &c,
                        qkernel::ScheduleAttr schedule) = 0;

  /// Reports on the op why any `schedule` of this family cannot run `c`, which
  /// may be packed. The methods below take only schedules that pass.
  virtual LogicalResult verify(const Contraction &c,
                               qkernel::ScheduleAttr schedule) = 0;

  /// The kernel's symbol, such as "contract_6x64_vpdpbusd".
  virtual std::string getName(const Contraction &c,
                              qkernel::ScheduleAttr schedule) = 0;

  /// The size of a task is rounded up to a multiple of this.
  virtual int64_t getTaskStep(const Contraction &, qkernel::ScheduleAttr) {
    return 1;
  }

  virtual PackedForm getPackedForm(const Contraction &c,
                                   qkernel::ScheduleAttr schedule) = 0;

  /// Packs constants now, and emits ops on tensors for the rest. It fails if
  /// `schedule` counts on values that the weights do not have.
  virtual FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                         qkernel::ScheduleAttr schedule) = 0;

  /// Emits the loops that fill the buffer `output`.
  virtual void emit(TensorBuilder &b, const Contraction &c,
                    qkernel::ScheduleAttr schedule,
                    const PackedOperands &operands, Value output) = 0;
};

using KernelFamilies = SmallVector<std::unique_ptr<KernelFamily>>;

/// Makes a back end's family for the schedule of `op`. It is null, after an
/// error on `op`, if the back end has no such family or target.
using FamilyLookup = function_ref<std::unique_ptr<KernelFamily>(
    Operation *op, qkernel::ScheduleAttr)>;

qkernel::LayoutAttr getLayout(const Contraction &c, qkernel::LayoutKind kind,
                              ArrayRef<int64_t> sizes);

/// Starts an error about the schedule of `c`.
InFlightDiagnostic refuseSchedule(const Contraction &c);

/// Why no family can run `c`; empty if some may.
StringRef findObstacle(const Contraction &c);

/// All that `qkernel::ScheduleVerifier` checks.
LogicalResult verifySchedule(Operation *op, qkernel::ScheduleAttr schedule,
                             FamilyLookup lookup);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_COMMON_KERNELFAMILY_H
