//===- Memory.h - Alignment and huge pages ------------------------*- C -*-===//

#ifndef QOPS_RUNTIME_CPU_MEMORY_H
#define QOPS_RUNTIME_CPU_MEMORY_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The alignment of every buffer: a cache line, and the widest vector.
enum { kQopsAlignment = 64 };

enum { kQopsHugePageBytes = 2 << 20 };

static inline uint64_t qopsAlign(uint64_t bytes) {
  return (bytes + kQopsAlignment - 1) / kQopsAlignment * kQopsAlignment;
}

/// Asks Linux to back the range with huge pages where whole ones fit. Every
/// call sweeps its weights and temporaries, which would thrash the TLB.
void qopsAdviseHugePages(void *data, size_t size);

#ifdef __cplusplus
}
#endif

#endif // QOPS_RUNTIME_CPU_MEMORY_H
