//===- SafeGroups.cpp - Packing weights at compile time -------------------===//

#include "qops/Packing/SafeGroups.h"

#include <memory>

void mlir::qops::SafeGroups::append(const PanelView &panel) {
  // Left uninitialized: it is an upper bound, and unused pages cost nothing.
  std::unique_ptr<char[]> scratch(
      new char[qopsCountScratchBytes(&panel, width)]);
  QopsSlots slots = qopsCutIntoSlots(&panel, width, scratch.get());
  size_t lastStart = starts.size() - 1;
  weights.resize(weights.size() + slots.count * slots.slotBytes);
  inputs.resize(inputs.size() + slots.count);
  starts.resize(starts.size() + groupSize);
  qopsGroupSlots(&slots, groupSize, weights.data(), inputs.data(),
                 &starts[lastStart]);
}
