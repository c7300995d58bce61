//===- Launch.cpp - Running a kernel on a grid ----------------------------===//

#include "Launch.h"

#include "Warp.h"
#include "qops/Runtime/FloatEnvironment.h"

using namespace mlir::qops::sim;

Counters Launch::run() const {
  runtime::DefaultFloatEnvironment environment;
  Block state(*this);
  for (uint64_t index = 0; index < getVolume(grid); ++index)
    state.run(delinearize(index, grid));
  return state.counters;
}

std::string mlir::qops::sim::describeSize(Dim3 size) {
  return concat(size[0], "x", size[1], "x", size[2]);
}
