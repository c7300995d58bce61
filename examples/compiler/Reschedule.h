//===- Reschedule.h - A pass of our own, on schedules -----------*- C++ -*-===//

#ifndef NET_RESCHEDULE_H
#define NET_RESCHEDULE_H

#include "mlir/Pass/Pass.h"

namespace net {

/// Gives each direct kernel tiles of one row, and tasks of 16, as a tuner might
/// that has found those best.
std::unique_ptr<mlir::Pass> createReschedulePass();

} // namespace net

#endif // NET_RESCHEDULE_H
