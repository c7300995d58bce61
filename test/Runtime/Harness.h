//===- Harness.h - What the runtime's tests share ---------------*- C++ -*-===//

#ifndef QOPS_TEST_RUNTIME_HARNESS_H
#define QOPS_TEST_RUNTIME_HARNESS_H

#include "Expect.h"
#include "qops/Runtime/Cpu/CallContext.h"

#include <vector>

/// Runs `code` as if it were generated; returns whether it had enough memory.
template <typename Code>
bool callIn(mlir::qops::runtime::CallContext &context, Code code,
            size_t *refusedBytes = nullptr) {
  void *slot = &code;
  auto entry = [](void **slots) {
    (*static_cast<Code *>(*slots))();
    return 0;
  };
  QopsCallResult result = context.call(entry, &slot);
  context.getBlocks().finishCall();
  if (refusedBytes)
    *refusedBytes = result.refusedBytes;
  return !result.isAborted;
}

void testGuards();
void testMemory();
void testPacking();
void testThreads();

#endif // QOPS_TEST_RUNTIME_HARNESS_H
