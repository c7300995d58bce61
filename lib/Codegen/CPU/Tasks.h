//===- Tasks.h - Loops that the thread pool shares out ----------*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_TASKS_H
#define QOPS_LIB_CODEGEN_CPU_TASKS_H

#include "qops/Builders/ScalarBuilder.h"

namespace mlir::qops {

/// Emits an `scf.forall` over every position in `counts`, each an independent
/// task of about `cyclesPerTask`. The last count varies fastest. `name` becomes
/// the kernel's symbol. Within a task, it emits a plain loop.
void emitTasks(ScalarBuilder &b, ArrayRef<Value> counts, StringRef name,
               int64_t cyclesPerTask, function_ref<void(ArrayRef<Value>)> body);

/// Whether `op` is a loop that `emitTasks` made. Before kernels are emitted,
/// only a chain of layers in bands is one.
bool isTaskLoop(Operation *op);

/// The loop of tasks that `b` is in; or null.
Operation *findTaskLoop(OpBuilder &b);

/// What a task may keep on the stack, of which a thread has 256 KB.
constexpr int64_t kMostScratchBytes = 168 << 10;

/// A buffer of static size. Within a task it is on the stack, so that each
/// thread has its own.
Value allocateScratch(ScalarBuilder &b, MemRefType type);

} // namespace mlir::qops

#endif // QOPS_LIB_CODEGEN_CPU_TASKS_H
