//===- SafeGroups.h - Packing weights at compile time -----------*- C++ -*-===//
//
// Collects the output of GroupPanel.h, which explains slots and groups, in
// vectors.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_PACKING_SAFEGROUPS_H
#define QOPS_PACKING_SAFEGROUPS_H

#include "qops/Packing/GroupPanel.h"

#include <vector>

namespace mlir::qops {

using PanelView = QopsPanel;

constexpr int64_t kSlotInputs = kQopsSlotInputs;

inline int64_t getMaxSlots(int64_t runLength) {
  return qopsGetMaxSlots(runLength);
}

/// The slots of panel after panel, in the order in which a kernel reads them.
struct SafeGroups {
  explicit SafeGroups(QopsGrouping grouping) : grouping(grouping) {}

  void append(const PanelView &panel);

  QopsGrouping grouping;
  /// The outputs of `qopsGroupSlots`.
  std::vector<int8_t> weights;
  std::vector<int64_t> inputs;
  std::vector<int64_t> starts = {0};
};

} // namespace mlir::qops

#endif // QOPS_PACKING_SAFEGROUPS_H
