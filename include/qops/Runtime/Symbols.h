//===- Symbols.h - What generated CPU code calls ------------------*- C -*-===//
//
// Inside a call that qops makes, in the JIT or in a library, these use that
// call's threads and memory. Outside one, as under `mlir-runner`, they use one
// thread and the C heap.
//
// Saved functions call these by name, so they are part of a stored format: add
// to them, but never change or remove one.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_SYMBOLS_H
#define QOPS_RUNTIME_SYMBOLS_H

#include "qops/Runtime/CheckValues.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Runs the iterations `[begin, end)` of a parallel loop.
typedef void (*QopsLoopBody)(void *captures, int64_t begin, int64_t end);

/// Runs the iterations `[0, count)` in contiguous ranges, and waits for them.
/// `cyclesPerTask` estimates the cost of one, which decides how many ranges are
/// worth making. A body must not start another loop or allocate.
void qopsParallelFor(QopsLoopBody body, void *captures, int64_t count,
                     int64_t cyclesPerTask);

/// Called before each kernel that uses AMX, which Linux allows only on request.
void qopsAllowTiles(void);

/// Called around each step of code that was compiled for profiling.
void qopsBeginStep(void);
void qopsEndStep(int64_t step, int64_t work);

// NOLINTBEGIN(readability-identifier-naming): upstream's lowering names these.

/// The memory is aligned to at least 64 bytes, and is never null.
void *_mlir_memref_to_llvm_alloc(size_t size);
void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t size);
void _mlir_memref_to_llvm_free(void *pointer);

/// Packs weights that are known only at run time, as Packing/GroupPanel.h
/// describes. Each pointer is a memref descriptor. `matrix` holds bytes as
/// `[batch][column][run][input]`. The outputs are flat, and large enough for
/// any weights: bytes for `weights`, and `i64` for `inputs` and `starts`.
void _mlir_ciface_qopsGroupWeights(int64_t *matrix, int64_t width,
                                   int64_t groupSize, int64_t *weights,
                                   int64_t *inputs, int64_t *starts);
/// The same, with flips.
void _mlir_ciface_qopsGroupWeightsWithFlips(int64_t *matrix, int64_t width,
                                            int64_t groupSize, int64_t *weights,
                                            int64_t *inputs, int64_t *starts);

// NOLINTEND(readability-identifier-naming)

/// `memref.copy` between two unranked, strided memrefs of the same shape.
void memrefCopy(int64_t elementSize, const void *source, const void *target);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_SYMBOLS_H
