// What version 0.1.1 adds to 0.1/symbols.cpp.

#include "qops/CudaRuntime/Symbols.h"
#include "qops-c/Qops.h"
#include "qops/Runtime/Symbols.h"

#include <cstddef>
#include <cstdint>

extern "C" {
void qopsSetCheckValues(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
void _mlir_ciface_qopsGroupWeightsWithFlips(int64_t *, int64_t, int64_t,
                                            int64_t *, int64_t *, int64_t *);

void *qopsCudaGetState();
int64_t qopsCudaLimitBlocks(int64_t);
void qopsCudaEncodeTensorMap(void *, void *, const QopsTensorMap *);
}

const char *(*const names[])(const QopsFunction *, size_t) = {
    qopsFunctionGetInputName, qopsFunctionGetOutputName};

// Kernels write this themselves.
static_assert(offsetof(QopsDeviceStatus, status) == 0 &&
              offsetof(QopsDeviceStatus, values) == 16 &&
              offsetof(QopsCheckValues, values) == 8 &&
              sizeof(QopsCheckValues) == 40);
static_assert(offsetof(QopsDeviceState, counters) == 64 &&
              offsetof(QopsDeviceState, traps) == 1104);

// And host code this.
static_assert(offsetof(QopsTensorMap, lines) == 40 &&
              offsetof(QopsTensorMap, lower) == 56 &&
              sizeof(QopsTensorMap) == 104);
