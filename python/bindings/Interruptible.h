//===- Interruptible.h - Long calls that Ctrl-C can end ---------*- C++ -*-===//
//
// Python handles a signal only on its main thread, and only when that asks. So
// the work runs on a thread of its own while the caller waits and asks. If a
// handler raises, the caller leaves at once, and the work stops at its next
// pass. The process waits for that before it forks or exits.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_PYTHON_BINDINGS_INTERRUPTIBLE_H
#define QOPS_PYTHON_BINDINGS_INTERRUPTIBLE_H

#include "Call.h"

#include <functional>

namespace qops::python {

/// Runs `work` without the GIL, and raises its error. `work` may outlive the
/// call, so it must own all that it uses, and no Python object; but it may read
/// the memory of `borrowed`.
void callInterruptibly(std::function<QopsError *()> work,
                       nanobind::handle borrowed = {});

} // namespace qops::python

#endif // QOPS_PYTHON_BINDINGS_INTERRUPTIBLE_H
