// A call in the steady state takes its outputs from the heap, and nothing else.
//
// RUN: qops-allocations-test | FileCheck %s

#include "qops-c/Qops.h"

#include <stdio.h>
#include <string.h>

static const char kSource[] =
    "!q = !quant.uniform<u8:f32, 0.5:3>\n"
    "!x = tensor<?x64x!q>\n"
    "func.func @main(%f: tensor<?x64xf32>, %w: tensor<64x64x!q>) -> !x {\n"
    "  %x = qops.quantize %f : (tensor<?x64xf32>) -> !x\n"
    "  %h = qops.fully_connected %x, %w : (!x, tensor<64x64x!q>) -> !x\n"
    "  %y = qops.fully_connected %h, %w : (!x, tensor<64x64x!q>) -> !x\n"
    "  return %y : !x\n"
    "}\n";

static __thread long allocations = 0;

// Every library in the process, `operator new` included, gets this `malloc`.
// NOLINTNEXTLINE(readability-identifier-naming): glibc's own name.
void *__libc_malloc(size_t size);
void *malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

int main(void) {
  QopsModule *module = NULL;
  QopsFunction *function = NULL;
  if (qopsModuleParse(kSource, strlen(kSource), &module) ||
      qopsCompile(module, NULL, NULL, 2, &function))
    return 1;

  static float x[1024 * 64];
  static uint8_t w[64 * 64];
  QopsArray inputs[] = {{QopsDTypeF32, 2, {1024, 64}, x, NULL},
                        {QopsDTypeU8, 2, {64, 64}, w, NULL}};
  for (int call = -1; call < 100; ++call) {
    if (call == 0)
      allocations = 0;
    QopsArray output;
    if (qopsFunctionRun(function, inputs, 2, &output, 1))
      return 1;
    qopsArrayRelease(output.owner);
  }
  // CHECK: 100 calls made 100 allocations
  printf("100 calls made %ld allocations\n", allocations);
  qopsFunctionDestroy(function);
  qopsModuleDestroy(module);
  return 0;
}
