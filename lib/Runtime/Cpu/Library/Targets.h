//===- Targets.h - Which of a library's targets runs here ---------*- C -*-===//

#ifndef QOPS_LIB_RUNTIME_CPU_LIBRARY_TARGETS_H
#define QOPS_LIB_RUNTIME_CPU_LIBRARY_TARGETS_H

#include "qops/Runtime/Cpu/Library.h"

/// The first target that this machine can run. If there is none, it returns
/// null and sets `error`.
const QopsTargetDescription *chooseTarget(const QopsModuleDescription *module,
                                          const char **error);

#endif // QOPS_LIB_RUNTIME_CPU_LIBRARY_TARGETS_H
