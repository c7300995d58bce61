//===- Settings.cpp - What the environment asks of the simulator ----------===//
//
// ## Environment
//
// - `QOPS_CUDA_SIM_CHIP` is the device: `sm_75`, `sm_80`, `sm_86`, `sm_89`, or
//   by default `sm_90`.
// - `QOPS_CUDA_SIM_MEMORY` is its memory in bytes, by default 8 GiB.
// - `QOPS_CUDA_SIM_DEVICES` is the number of devices, by default 1.
// - `QOPS_CUDA_SIM_FAIL=N` makes driver call number N fail, counting from 1.
// - `QOPS_CUDA_SIM_LAZY=1` puts work off until something waits for it. A
//   missing wait then gives stale data every time, and a query never makes
//   progress.
// - `QOPS_CUDA_SIM_TRACE=1` prints each driver call, and at exit what was not
//   freed.
// - `QOPS_CUDA_SIM_PROFILE=1` prints the counters.
//
//===----------------------------------------------------------------------===//

#include "System.h"

#include <charconv>
#include <cstdlib>

using namespace mlir::qops::sim;

/// The T4, A100, A10, L4 and H100.
constexpr Chip kChips[] = {{75, 40, 4, 64},
                           {80, 108, 40, 163},
                           {86, 72, 6, 99},
                           {89, 58, 48, 99},
                           {90, 132, 50, 227}};

Settings Settings::readEnvironment() {
  Settings settings;
  auto read = [](const char *name) {
    const char *text = std::getenv(name);
    return std::string_view(text ? text : "");
  };
  auto readNumber = [&](const char *name, uint64_t value, uint64_t highest) {
    std::string_view text = read(name);
    const char *begin = text.data(), *end = begin + text.size();
    auto [stop, error] = std::from_chars(begin, end, value);
    if (text.empty() ||
        (stop == end && error == std::errc() && value <= highest))
      return value;
    settings.error =
        concat(name, " is '", text, "', expected a number up to ", highest);
    return uint64_t(0);
  };
  settings.memoryBytes =
      readNumber("QOPS_CUDA_SIM_MEMORY", uint64_t(8) << 30, uint64_t(1) << 40);
  settings.devices = readNumber("QOPS_CUDA_SIM_DEVICES", 1, 64);
  settings.failingCall = readNumber("QOPS_CUDA_SIM_FAIL", 0, UINT32_MAX);
  settings.profiles = readNumber("QOPS_CUDA_SIM_PROFILE", 0, 1);
  settings.isLazy = readNumber("QOPS_CUDA_SIM_LAZY", 0, 1);
  settings.traces = readNumber("QOPS_CUDA_SIM_TRACE", 0, 1);

  std::string_view name = read("QOPS_CUDA_SIM_CHIP");
  for (Chip chip : kChips)
    if (name.empty() || name == concat("sm_", chip.capability))
      settings.chip = chip;
  if (!settings.chip.capability)
    settings.error = concat("QOPS_CUDA_SIM_CHIP is '", name,
                            "', expected sm_75, sm_80, sm_86, sm_89 or sm_90");
  return settings;
}
