// Device memory in the C API.
//
// RUN: qops-capi-cuda-test cuda-sim | FileCheck %s
// RUN: env LD_LIBRARY_PATH=%libs/cuda-sim qops-capi-cuda-test cuda \
// RUN:   | FileCheck %s

#include "Errors.h"
#include "qops-c/Qops.h"

#include <stdio.h>
#include <string.h>

static const char kSource[] =
    "!v = tensor<?xf32>\n"
    "func.func @main(%x: !v, %w: !v {qops.constant}) -> !v {\n"
    "  %y = arith.addf %x, %w : !v\n"
    "  return %y : !v\n"
    "}\n";

static void print(const QopsArray *output) {
  float values[3];
  if (qopsArrayGetDevice(output) < 0)
    memcpy(values, output->data, sizeof(values));
  else
    require(qopsArrayDownload(output, values));
  printf("device %d: %g %g %g\n", qopsArrayGetDevice(output), values[0],
         values[1], values[2]);
}

static void count(void *calls) { ++*(int *)calls; }

int main(int argc, char **argv) {
  QopsModule *module = NULL;
  QopsFunction *function = NULL, *onCpu = NULL;
  QopsPrepared *prepared = NULL;
  require(qopsModuleParse(kSource, strlen(kSource), &module));
  require(
      qopsCompileForCuda(module, argv[argc - 1], NULL, "sm_75", 0, &function));
  require(qopsCompile(module, NULL, NULL, 1, &onCpu));
  QopsFunction *reordered = NULL;
  // CHECK: error: unknown flags 0x8
  report(qopsCompileWithFlags(module, NULL, NULL, 1, NULL, 8, &reordered));
  // CHECK: error: tuning is only for the targets cuda and cuda-sim
  report(
      qopsCompileWithFlags(module, NULL, NULL, 1, NULL, QOPS_TUNE, &reordered));
  // CHECK: error: absent.txt: cannot read the tuning file
  report(qopsCompileWithTuning(module, argv[argc - 1], NULL, "sm_75", 0,
                               "absent.txt", &reordered));
  require(qopsCompileWithFlags(module, argv[argc - 1], NULL, 0, "sm_75",
                               QOPS_REORDER_SUMS, &reordered));
  qopsFunctionDestroy(reordered);
  qopsModuleDestroy(module);

  float values[] = {1, 2, 3};
  QopsArray host = {QopsDTypeF32, 1, {3}, values, NULL}, x, y, z;
  require(qopsFunctionPrepare(function, &host, 1, &prepared));
  require(qopsFunctionRunPrepared(function, prepared, &host, 1, &y, 1));
  // CHECK: device -1: 2 4 6
  print(&y);
  // CHECK: error: the array is not an output on a CUDA device
  report(qopsArrayDownload(&y, values));
  qopsArrayRelease(y.owner);

  int calls = 0;
  const unsigned char onDevice[] = {1};
  QopsPlacement placement = {
      QOPS_CURRENT_DEVICE, NULL, onDevice, 1, count, &calls};
  require(qopsFunctionUpload(function, 0, NULL, &host, &x));
  require(qopsFunctionRunOn(function, &placement, prepared, &x, 1, &y, 1));
  qopsArrayRelease(x.owner);
  // As if another library had allocated it.
  x = y;
  x.owner = NULL;
  require(qopsFunctionRunOn(function, &placement, prepared, &x, 1, &z, 1));
  require(qopsArrayShare(&z, NULL));

  // CHECK: error: input 0 is not in the memory of a CUDA device
  report(qopsFunctionRunOn(function, &placement, prepared, &host, 1, &x, 1));
  // CHECK: error: @main has 1 outputs, but got room for 0
  report(qopsFunctionRunOn(function, &placement, prepared, &y, 1, &x, 0));
  // CHECK: error: @main was not compiled for CUDA
  report(qopsFunctionRunOn(onCpu, &placement, NULL, &y, 1, &x, 1));
  // CHECK: error: the prepared inputs come from a function that packs them in
  report(qopsFunctionRunPrepared(onCpu, prepared, &host, 1, &x, 1));
  // CHECK: error: input 0 of @upload has a wrong dimension
  host.shape[0] = -3;
  report(qopsFunctionUpload(function, 0, NULL, &host, &x));

  qopsFunctionDestroy(function);
  qopsFunctionDestroy(onCpu);
  qopsPreparedDestroy(prepared);
  qopsArrayRelease(y.owner);
  // CHECK: device 0: 3 6 9
  print(&z);
  qopsArrayRelease(z.owner);
  // CHECK: inputs were read 5 times
  printf("inputs were read %d times\n", calls);
  return 0;
}
