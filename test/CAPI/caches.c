// Caches in the C API.
//
// RUN: qops-capi-caches-test reference | FileCheck %s
// RUN: env QOPS_GUARD_PAGES=end qops-capi-caches-test host | FileCheck %s
// RUN: env QOPS_CUDA_SIM_LAZY=1 qops-capi-caches-test cuda-sim \
// RUN:   | FileCheck %s --check-prefixes=CHECK,CUDA

#include "Errors.h"
#include "qops-c/Qops.h"

#include <string.h>

static const char kSource[] =
    "!c = tensor<2x?xf32>\n"
    "func.func @main(%new: !c, %past: !c) -> !c {\n"
    "  %y = qops.append %past, %new axis = 1 : (!c, !c) -> !c\n"
    "  return %y : !c\n"
    "}\n";

static void print(const QopsArray *array, int isOnDevice) {
  float values[10];
  size_t count = 2 * array->shape[1];
  if (isOnDevice)
    require(qopsArrayDownload(array, values));
  else
    memcpy(values, array->data, count * sizeof(float));
  for (size_t index = 0; index < count; ++index)
    printf(index + 1 < count ? "%g " : "%g\n", values[index]);
}

int main(int argc, char **argv) {
  const char *target = argv[argc - 1];
  int isCuda = strcmp(target, "cuda-sim") == 0;
  QopsModule *module = NULL;
  QopsFunction *function = NULL;
  require(qopsModuleParse(kSource, strlen(kSource), &module));
  require(qopsCompile(module, target, NULL, 1, &function));
  qopsModuleDestroy(module);

  // CHECK: 1 cache: input 1, output 0, axis 1
  QopsCache cache = qopsFunctionGetCache(function, 0);
  printf("%zu cache: input %zu, output %zu, axis %d\n",
         qopsFunctionGetNumCaches(function), cache.input, cache.output,
         (int)cache.axis);

  // An ordinary call takes and gives dense arrays.
  // CHECK-NEXT: 1 2 1 2 3 4 3 4
  float rows[2][2] = {{1, 2}, {3, 4}};
  QopsArray added = {QopsDTypeF32, 2, {2, 2}, rows, NULL}, output;
  QopsArray twice[] = {added, added};
  require(qopsFunctionRun(function, twice, 2, &output, 1));
  print(&output, /*isOnDevice=*/0);
  qopsArrayRelease(output.owner);

  float room[2][5] = {{0}};
  QopsArray buffer = {QopsDTypeF32, 2, {2, 5}, room, NULL};
  QopsArray inputs[] = {added, buffer};
  const unsigned char onDevice[] = {0, 1};
  QopsPlacement placement = {.device = QOPS_CURRENT_DEVICE,
                             .inputsOnDevice = onDevice};
  const QopsPlacement *where = isCuda ? &placement : NULL;
  int64_t length = 0;
#define STEP(arrays, count)                                                    \
  qopsFunctionRunInPlace(function, where, NULL, arrays, 2, &length, count,     \
                         &output, 1)

  if (isCuda) {
    // CUDA-NEXT: input 1 is a cache, so it must be on the device
    report(qopsFunctionRunInPlace(function, NULL, NULL, inputs, 2, &length, 1,
                                  &output, 1));
    require(qopsFunctionUpload(function, 0, NULL, &buffer, &inputs[1]));
  } else {
    QopsError *error = STEP(twice, 1);
    if (!error || !strstr(qopsErrorGetMessage(error), "overlaps input 0"))
      return 1;
    qopsErrorDestroy(error);
  }

  // CHECK-NEXT: length 4
  // CHECK-NEXT: 1 2 1 2 0 3 4 3 4 0
  require(STEP(inputs, 1));
  require(STEP(inputs, 1));
  if (output.data != inputs[1].data || output.owner)
    return 1;
  printf("length %d\n", (int)length);
  print(&inputs[1], isCuda);

  // CHECK-NEXT: <source>:3:8: 'qops.append_in_place' op finds the cache full:
  // CHECK-SAME: its length would be 6, but its capacity is 5
  report(STEP(inputs, 1));
  // CHECK-NEXT: @main has 1 caches, but got 0 lengths
  report(STEP(inputs, 0));
  // CHECK-NEXT: length 4
  // CHECK-NEXT: 1 2 1 2 0 3 4 3 4 0
  printf("length %d\n", (int)length);
  print(&inputs[1], isCuda);

  // CHECK-NEXT: finds a cache of length 6, expected 0 to its capacity 5
  length = 6;
  report(STEP(inputs, 1));
  // CHECK-NEXT: finds a cache of length -1, expected 0 to its capacity 5
  length = -1;
  report(STEP(inputs, 1));

  // A shorter length takes rows back.
  // CHECK-NEXT: 1 1 2 2 0 3 3 4 4 0
  length = 1;
  require(STEP(inputs, 1));
  print(&inputs[1], isCuda);

  qopsArrayRelease(inputs[1].owner);
  qopsFunctionDestroy(function);
}
