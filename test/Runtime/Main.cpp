//===- Main.cpp - Runs one group of the runtime's tests -------------------===//

#include "Harness.h"
#include "qops/Runtime/Cpu/CpuCount.h"

#include <string_view>

int main(int argc, char **argv) {
  std::string_view group = argc > 1 ? argv[1] : "";
  if (group == "guards") {
    testGuards();
  } else if (group == "memory") {
    testMemory();
  } else if (group == "packing") {
    testPacking();
  } else if (group == "threads") {
    testThreads();
  } else {
    EXPECT(group == "cgroup" && argc == 4);
    std::printf(
        "limit %d\n",
        mlir::qops::runtime::readCgroupCpuLimit(argv[2], argv[3]).value_or(0));
  }
}
