// The stand-in driver, as a GPU on which the kernels whose names contain
// $FAST_KERNELS take half the time, and those with $IDLE_KERNELS do nothing.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name, ...)                                                        \
  ((__typeof__(&name))dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

/// Handles, which are never reused.
typedef struct Set {
  void *items[4096];
  _Atomic int size;
} Set;

static Set fast, idle;
static int wasFast;

static void add(Set *set, void *handle) { set->items[set->size++] = handle; }

static int has(const Set *set, void *handle) {
  for (int index = 0; index < set->size; ++index)
    if (set->items[index] == handle)
      return 1;
  return 0;
}

static int matches(const char *name, const char *variable) {
  const char *part = getenv(variable);
  return part && strstr(name, part);
}

int cuDeviceGetName(char *name, int size, int device) {
  snprintf(name, size, "Rigged GPU %d", device);
  return 0;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
  int result = NEXT(cuModuleGetFunction, function, module, name);
  if (matches(name, "FAST_KERNELS"))
    add(&fast, *function);
  if (matches(name, "IDLE_KERNELS"))
    add(&idle, *function);
  return result;
}

int cuStreamBeginCapture_v2(void *stream, int mode) {
  wasFast = 0;
  return NEXT(cuStreamBeginCapture_v2, stream, mode);
}

int cuLaunchKernel(void *function, unsigned gridX, unsigned gridY,
                   unsigned gridZ, unsigned blockX, unsigned blockY,
                   unsigned blockZ, unsigned shared, void *stream,
                   void **arguments, void **extra) {
  wasFast |= has(&fast, function);
  if (has(&idle, function))
    return 0;
  return NEXT(cuLaunchKernel, function, gridX, gridY, gridZ, blockX, blockY,
              blockZ, shared, stream, arguments, extra);
}

int cuGraphInstantiateWithFlags(void **executable, void *graph,
                                unsigned long long flags) {
  int result = NEXT(cuGraphInstantiateWithFlags, executable, graph, flags);
  if (wasFast)
    add(&fast, *executable);
  return result;
}

int cuGraphLaunch(void *executable, void *stream) {
  wasFast = has(&fast, executable);
  return NEXT(cuGraphLaunch, executable, stream);
}

int cuEventElapsedTime(float *milliseconds, void *start, void *end) {
  int result = NEXT(cuEventElapsedTime, milliseconds, start, end);
  *milliseconds = wasFast ? 0.5f : 1.0f;
  return result;
}
