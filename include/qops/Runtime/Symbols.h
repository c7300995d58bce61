//===- Symbols.h - What generated code calls --------------------*- C++ -*-===//
//
// Inside `CallContext::call` these use that context's threads and memory.
// Outside, as under `mlir-runner`, they use one thread and the C heap.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_SYMBOLS_H
#define QOPS_RUNTIME_SYMBOLS_H

#include "qops/Runtime/CheckValues.h"

#include <cstddef>
#include <cstdint>

extern "C" {

/// Runs the tasks `[begin, end)` of a parallel loop.
using QopsLoopBody = void (*)(void *captures, int64_t begin, int64_t end);

/// Runs the tasks `[0, count)` in contiguous ranges and waits for them.
/// `cyclesPerTask` is a rough cost, which decides how far splitting pays. A
/// body neither starts another loop nor allocates.
void qopsParallelFor(QopsLoopBody body, void *captures, int64_t count,
                     int64_t cyclesPerTask);

/// Before each kernel that uses AMX, which Linux allows only on request.
void qopsAllowTiles();

/// Around each step of code that was compiled for a profile; see Profile.h.
void qopsBeginStep();
void qopsEndStep(int64_t step, int64_t work);

// NOLINTBEGIN(readability-identifier-naming): upstream's lowering names these.

/// Memory that is aligned to at least 64 bytes and never null.
void *_mlir_memref_to_llvm_alloc(size_t size);
void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t size);
void _mlir_memref_to_llvm_free(void *pointer);

/// Sorts weights that are known only at load time into `SafeGroups`. Each
/// pointer is a memref descriptor. `matrix` is `[batch][column][run][input]`
/// bytes, and the others are flat and large enough for any weights: bytes for
/// `weights`, `i64` for `inputs` and `starts`.
void _mlir_ciface_qopsGroupWeights(int64_t *matrix, int64_t width,
                                   int64_t groupSize, int64_t *weights,
                                   int64_t *inputs, int64_t *starts);

// NOLINTEND(readability-identifier-naming)

/// `memref.copy` between two unranked, strided memrefs of the same shape.
void memrefCopy(int64_t elementSize, const void *source, const void *target);
}

#endif // QOPS_RUNTIME_SYMBOLS_H
