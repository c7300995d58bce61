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
  /// The number of packed weights; dynamic if it is not known.
  int64_t weightCount = ShapedType::kDynamic;
  size_t tables = 0;
  /// Whether the kernel checks for a halo, corrects for zero points itself, and
  /// accepts an initial value of more than one factor.
  bool takesHalo = false, takesZeroPoints = false, takesTerms = false;
  /// Whether it adds `Contraction::inputOffset`.
  bool takesOffset = false;
};

/// An instance is made for one target, and may cache its analysis of the last
/// contraction that it matched.
class KernelFamily {
public:
  virtual ~KernelFamily() = default;

  /// Every schedule that is worth ranking; none if the family cannot run `c`.
  virtual SmallVector<qkernel::ScheduleAttr> match(const Contraction &c) = 0;

  /// The estimated cycles for one element of the result. `schedule` must come
  /// from the latest call of `match`.
  virtual double cycles(const Contraction &c,
                        qkernel::ScheduleAttr schedule) = 0;

  /// Checks that `schedule`, which may be any of this family's, can run `c`,
  /// and reports on the op if not. `c` may be packed. The methods below take
  /// only schedules that pass.
  virtual LogicalResult verify(const Contraction &c,
                               qkernel::ScheduleAttr schedule) = 0;

  /// The kernel's symbol, such as "contract_6x64_vpdpbusd".
  virtual std::string getName(const Contraction &c,
                              qkernel::ScheduleAttr schedule) = 0;

  /// The size of a task, the unit of work for the thread pool, is rounded up to
  /// a multiple of this.
  virtual int64_t getTaskStep(const Contraction &, qkernel::ScheduleAttr) {
    return 1;
  }

  virtual PackedForm getPackedForm(const Contraction &c,
                                   qkernel::ScheduleAttr schedule) = 0;

  /// Packs constant operands at compile time, and emits tensor ops that pack
  /// the others. Fails if `schedule` assumes something about the weights'
  /// values that does not hold.
  virtual FailureOr<PackedOperands> pack(TensorBuilder &b, const Contraction &c,
                                         qkernel::ScheduleAttr schedule) = 0;

  /// Emits the loops that fill the buffer `output`.
  virtual void emit(TensorBuilder &b, const Contraction &c,
                    qkernel::ScheduleAttr schedule,
                    const PackedOperands &operands, Value output) = 0;
};

using KernelFamilies = SmallVector<std::unique_ptr<KernelFamily>>;

/// Creates a back end's family for the schedule of `op`. Returns null, after an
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
