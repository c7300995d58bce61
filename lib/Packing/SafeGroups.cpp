//===- SafeGroups.cpp - Packing weights at compile time -------------------===//

#include "qops/Packing/SafeGroups.h"

#include <memory>

void mlir::qops::SafeGroups::append(const PanelView &panel) {
  // Left uninitialized: it is an upper bound, and unused pages cost nothing.
  std::unique_ptr<char[]> scratch(
      new char[qopsCountScratchBytes(&panel, grouping.width)]);
  QopsSlots slots = qopsCutIntoSlots(&panel, grouping, scratch.get());
  auto setLines = [&](int64_t lines) {
    weights.resize(lines * slots.slotBytes);
    inputs.resize(lines);
  };
  setLines(starts.back() + qopsGetMaxLines(grouping, slots.count));
  size_t lastStart = starts.size() - 1;
  starts.resize(starts.size() + qopsCountGroupKinds(grouping));
  qopsGroupSlots(&slots, weights.data(), inputs.data(), &starts[lastStart]);
  setLines(starts.back());
}
