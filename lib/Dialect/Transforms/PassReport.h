//===- PassReport.h - What a graph pass tells its user ----------*- C++ -*-===//
//
// Remarks on what a pass left alone, and statistics on what it did.
//
// `Pass::Statistic` is compiled out of an MLIR without assertions, which is
// what distributions ship. These counts are printed under the same flag,
// `--mlir-pass-statistics`, with any build.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_DIALECT_TRANSFORMS_PASSREPORT_H
#define QOPS_LIB_DIALECT_TRANSFORMS_PASSREPORT_H

#include "mlir/Pass/Pass.h"

#include <map>

namespace mlir::qops {

/// Lives for one run of a pass, and prints the statistics when that ends.
class PassReport {
public:
  PassReport(const Pass &pass, bool remarks)
      : passName(pass.getArgument()), remarks(remarks) {}
  PassReport(const PassReport &) = delete;
  PassReport &operator=(const PassReport &) = delete;
  ~PassReport();

  /// Adds to a statistic, which is named like "ops fused".
  void count(StringRef statistic, int64_t amount = 1) {
    counts[statistic.str()] += amount;
  }

  /// Emits "'qops.add' op <message>" at `op`, unless remarks are off. A pass
  /// calls this once for an op, so not from a pattern that may be retried.
  void remark(Operation *op, const Twine &message);

  /// The same as a warning, which no option turns off.
  void warn(Operation *op, const Twine &message);

  /// For a pass that looks at its ops again.
  void stopRemarking() { remarks = false; }

private:
  StringRef passName;
  bool remarks;
  std::map<std::string, int64_t> counts;
};

} // namespace mlir::qops

#endif // QOPS_LIB_DIALECT_TRANSFORMS_PASSREPORT_H
