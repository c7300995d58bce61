//===- Memory.c - Alignment and huge pages --------------------------------===//

#include "qops/Runtime/Cpu/Memory.h"

#include "Runtime/Common/Libc.h"

void qopsAdviseHugePages(void *data, size_t size) {
  const size_t page = kQopsHugePageBytes, skipped = -(uintptr_t)data % page;
  if (size >= skipped + page)
    madvise((char *)data + skipped, (size - skipped) / page * page,
            MADV_HUGEPAGE);
}
