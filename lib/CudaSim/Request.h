//===- Request.h - One access to memory by the lanes of a warp --*- C++ -*-===//

#ifndef QOPS_LIB_CUDASIM_REQUEST_H
#define QOPS_LIB_CUDASIM_REQUEST_H

#include "Warp.h"

namespace mlir::qops::sim {

/// Where a state space starts among generic addresses.
uint64_t getWindow(Space space);

struct Request {
  /// For the lanes that execute, with the addresses that an operand holds.
  Request(Warp &warp, Access access, Space space, unsigned bytes,
          Operand address, int64_t offset);

  /// Checks and counts the access, and fills in `data` for `lanes`. A shared
  /// address is then an offset in the block's memory.
  void resolve();
  /// Checks only that these lanes point into shared memory.
  void checkSharedBounds(Mask others);

  Warp &warp;
  Access access;
  Space space;
  unsigned bytes;
  Mask lanes;
  Lanes<uint64_t> addresses;
  /// How many of its `bytes` each lane really reads, if not all.
  const Row *globalBytes = nullptr;
  /// The elements that a store writes.
  const Operand *elements = nullptr;
  unsigned elementBytes = 0;
  Lanes<uint8_t *> data;

private:
  void resolve(Space actual, Mask part);
  void resolveGlobal(Mask part);
  void resolveShared(Mask part);
};

/// Checks one aligned access of a lane to shared memory, and returns its bytes.
/// `request` is the one that it is part of, if any.
uint8_t *accessShared(Warp &warp, unsigned lane, const Use &use,
                      uint64_t address, unsigned bytes,
                      const Request *request = nullptr);

} // namespace mlir::qops::sim

#endif // QOPS_LIB_CUDASIM_REQUEST_H
