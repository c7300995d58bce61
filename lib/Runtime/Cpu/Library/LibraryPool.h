//===- LibraryPool.h - The one thread pool of a library -----------*- C -*-===//
//
// Its workers start when a call first needs them, and end when the library is
// unloaded. These are the pool functions of its `QopsCallProvider`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYPOOL_H
#define QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYPOOL_H

#include "qops/Runtime/Cpu/ThreadPool.h"

/// Null while another call has the pool.
QopsThreadPool *acquireLibraryPool(void *context, int threads);

void releaseLibraryPool(void *context);

#endif // QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYPOOL_H
