//===- Tasks.h - Loops that the thread pool shares out ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TASKS_H
#define QOPS_LIB_CODEGEN_CPU_TASKS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// On a loop of tasks: the name of its kernel, and the cost of a task.
constexpr StringLiteral kKernelAttrName = "qops.kernel";
constexpr StringLiteral kCyclesAttrName = "qops.cycles_per_task";

/// What cost estimates take a `?` size to be.
constexpr int64_t kTypicalDynamicSize = 64;

/// `size` if it is constant, or else `kTypicalDynamicSize`.
int64_t estimateSize(Value size);

/// Emits an `scf.forall` over every position in `counts`, each an independent
/// task of about `cyclesPerTask`. The last count varies fastest. `name` becomes
/// the kernel's symbol.
void emitTasks(ScalarBuilder &b, ArrayRef<Value> counts, StringRef name,
               int64_t cyclesPerTask, function_ref<void(ArrayRef<Value>)> body);

/// The position in a row-major box of `sizes` that has index `flat`.
SmallVector<Value> delinearize(ScalarBuilder &b, Value flat,
                               ArrayRef<Value> sizes);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TASKS_H
