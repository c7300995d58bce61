// The runtime functions that code saved by version 0.1.0 may call. A header
// that declared one with another type would make this file fail to compile.

#include "qops/CudaRuntime/Symbols.h"
#include "qops/Runtime/Symbols.h"

#include <cstddef>
#include <cstdint>

extern "C" {
void qopsParallelFor(void (*)(void *, int64_t, int64_t), void *, int64_t,
                     int64_t);
void qopsAllowTiles();
void qopsBeginStep();
void qopsEndStep(int64_t, int64_t);
void *_mlir_memref_to_llvm_alloc(size_t);
void *_mlir_memref_to_llvm_aligned_alloc(size_t, size_t);
void _mlir_memref_to_llvm_free(void *);
void _mlir_ciface_qopsGroupWeights(int64_t *, int64_t, int64_t, int64_t *,
                                   int64_t *, int64_t *);
void memrefCopy(int64_t, const void *, const void *);

void *qopsCudaAllocate(uint64_t);
void qopsCudaFree(void *);
void *qopsCudaGetConstants();
void *qopsCudaGetStatus();
void qopsCudaLaunch(int64_t, int64_t, int64_t, int64_t, void **);
void qopsCudaDownload(void *, const void *, uint64_t);
}
