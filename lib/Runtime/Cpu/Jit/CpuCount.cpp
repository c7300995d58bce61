//===- CpuCount.cpp - How many CPUs this process may use ------------------===//

#include "qops/Runtime/Cpu/CpuCount.h"

#include "qops/Runtime/Cpu/ThreadPool.h"

#include <algorithm>
#include <fstream>
#include <sched.h>
#include <thread>

using namespace mlir::qops;

/// The quota of one group, in CPUs. No quota reads as "max" or as -1.
static std::optional<int> readQuota(const std::string &folder) {
  int64_t quota = 0, period = 0;
  if (std::ifstream unified{folder + "/cpu.max"}) {
    unified >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0)
    return std::nullopt;
  return std::min<int64_t>((quota - 1) / period + 1, INT32_MAX);
}

std::optional<int> runtime::readCgroupCpuLimit(const std::string &membership,
                                               const std::string &mount) {
  std::optional<int> limit;
  std::ifstream file(membership);
  std::string id, controllers, group;
  while (std::getline(file, id, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, group)) {
    // Version 2 has one tree, and names no controllers.
    if (!controllers.empty() &&
        ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    std::string root = controllers.empty() ? mount : mount + "/cpu";
    group += '/';
    for (size_t end = group.find('/'); end != std::string::npos;
         end = group.find('/', end + 1))
      if (std::optional<int> quota = readQuota(root + group.substr(0, end)))
        limit = std::min(*quota, limit.value_or(*quota));
  }
  return limit;
}

int runtime::countUsableCpus() {
  cpu_set_t mask;
  int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0
                 ? CPU_COUNT(&mask)
                 : static_cast<int>(std::thread::hardware_concurrency());
  cpus = std::min(
      cpus,
      readCgroupCpuLimit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cpus));
  return std::clamp<int>(cpus, 1, kQopsMaxThreads);
}
