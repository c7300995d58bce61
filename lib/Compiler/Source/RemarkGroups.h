//===- RemarkGroups.h - One line for each cause -----------------*- C++ -*-===//
//
// A model repeats its layers, and a pass then says the same of each:
//
//   fc1: remark: 'qops.matmul' op stays float: ... (the first of 12 such ops)
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_COMPILER_SOURCE_REMARKGROUPS_H
#define QOPS_LIB_COMPILER_SOURCE_REMARKGROUPS_H

#include "mlir/IR/Diagnostics.h"
#include "qops/Dialect/IR/Locations.h"
#include "llvm/ADT/StringMap.h"

#include <string>
#include <vector>

namespace mlir::qops {

class RemarkGroups {
public:
  /// Takes warnings too.
  void add(const Diagnostic &remark) {
    bool isWarning = remark.getSeverity() == DiagnosticSeverity::Warning;
    std::string cause = remark.str();
    std::string message = (isWarning ? "warning: " : "remark: ") + cause;
    // A cause opens with its op's quoted name. Any other remark, such as a
    // schedule, is an entry of a list and keeps its place there.
    if (StringRef(cause).starts_with("'")) {
      auto [position, isNew] = positions.try_emplace(message, groups.size());
      if (!isNew) {
        ++groups[position->second].count;
        return;
      }
    }
    groups.push_back({getLocationPrefix(remark.getLocation()) + message, 1});
  }

  /// The lines, in the order in which each cause first came.
  std::string format() const {
    std::string lines;
    for (const auto &[first, count] : groups) {
      lines += first;
      if (count > 1)
        lines += " (the first of " + std::to_string(count) + " such ops)";
      lines += '\n';
    }
    return lines;
  }

private:
  struct Group {
    std::string first;
    int64_t count;
  };
  std::vector<Group> groups;
  llvm::StringMap<size_t> positions;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_SOURCE_REMARKGROUPS_H
