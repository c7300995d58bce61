//===- CpuCount.h - How many CPUs this process may use ----------*- C++ -*-===//

#ifndef QOPS_RUNTIME_CPU_CPUCOUNT_H
#define QOPS_RUNTIME_CPU_CPUCOUNT_H

#include <optional>
#include <string>

namespace mlir::qops::runtime {

/// The CPUs in this thread's affinity mask, or fewer under a cgroup quota.
int countUsableCpus();

/// The tightest CPU quota, rounded up, of the groups listed in `membership`
/// (the format of /proc/self/cgroup) and their ancestors under `mount`.
std::optional<int> readCgroupCpuLimit(const std::string &membership,
                                      const std::string &mount);

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_CPU_CPUCOUNT_H
