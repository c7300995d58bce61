//===- OlderGlibc.c - What LLVM calls in glibc 2.36 alone -----------------===//
//
// With this, a bundle that is built on Debian 12 loads on Ubuntu 22.04.
//
//===----------------------------------------------------------------------===//

#include <stdint.h>
#include <sys/random.h>
#include <time.h>

/// LLVM names temporary files by this, and tries again if a name is taken.
uint32_t arc4random(void) {
  uint32_t number;
  if (getrandom(&number, sizeof(number), GRND_NONBLOCK) == sizeof(number))
    return number;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_nsec;
}
