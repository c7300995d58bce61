//===- Progress.cpp - A progress line for long steps ----------------------===//

#include "Progress.h"

#include "qops/Compiler/StopRequest.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

using namespace mlir::qops;

constexpr std::chrono::milliseconds kDelay(200);

static bool canRewriteLines() {
  const char *terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) &&
         !(terminal && std::strcmp(terminal, "dumb") == 0);
}

Progress::~Progress() {
  if (isShown)
    std::fputs("\x1b[K", stderr);
}

void Progress::show(size_t number, size_t total) {
  if (std::chrono::steady_clock::now() - start < kDelay || !canRewriteLines() ||
      isStopRequested())
    return;
  std::scoped_lock<std::mutex> lock(mutex);
  isShown = true;
  // With the cursor left at the start, a warning overwrites the line.
  std::fprintf(stderr, "%s: %zu of %zu\x1b[K\r", label, number, total);
}
