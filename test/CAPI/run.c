// The C API, from C99.
//
// RUN: qops-capi-test reference | FileCheck %s
// RUN: qops-capi-test host | FileCheck %s

#include "Errors.h"
#include "qops-c/Qops.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char kSource[] =
    "!q = !qops.dynamic<u8>\n"
    "func.func @main(%x: tensor<?x2xf32>, %s: tensor<f32>, %z: tensor<i32>)\n"
    "    -> (tensor<?x2x!q> {qops.name = \"y\"}) {\n"
    "  %unused = arith.constant 7 : i32\n"
    "  %y = qops.quantize %x params(%s, %z)\n"
    "      : (tensor<?x2xf32>, tensor<f32>, tensor<i32>) -> tensor<?x2x!q>\n"
    "  return %y : tensor<?x2x!q>\n"
    "}\n";

typedef struct {
  char bytes[4096];
  size_t size;
} Buffer;

static void append(const char *bytes, size_t size, void *userData) {
  Buffer *buffer = userData;
  if (buffer->size + size > sizeof(buffer->bytes))
    exit(1);
  memcpy(buffer->bytes + buffer->size, bytes, size);
  buffer->size += size;
}

static QopsModule *testModules(void) {
  QopsModule *module = NULL;
  // CHECK: error: <source>:1:1: custom op 'nonsense' is unknown
  report(qopsModuleParse("nonsense", 8, &module));
  // CHECK: error: missing.mlir: No such file
  report(qopsModuleParseFile("missing.mlir", &module));

  require(qopsModuleParse(kSource, strlen(kSource), &module));
  // CHECK: error: bad pass pipeline: {{.*}}'no-such-pass'
  report(qopsModuleRunPasses(module, "no-such-pass"));
  require(qopsModuleRunPasses(module, "canonicalize"));

  Buffer bytecode = {{0}, 0}, text = {{0}, 0};
  require(qopsModuleWriteBytecode(module, append, &bytecode));
  qopsModuleDestroy(module);
  require(qopsModuleParse(bytecode.bytes, bytecode.size, &module));
  // CHECK: func.func @main
  // CHECK-NEXT: qops.quantize
  qopsModulePrint(module, append, &text);
  printf("%.*s\n", (int)text.size, text.bytes);
  return module;
}

int main(int argc, char **argv) {
  if (argc != 2)
    return 1;
  QopsModule *module = testModules();
  QopsFunction *function = NULL;
  // CHECK: error: unknown target 'z80'
  report(qopsCompile(module, "z80", NULL, 0, &function));
  // CHECK: error: the module has no function @other
  report(qopsCompile(module, NULL, "other", 0, &function));
  // CHECK: error: the number of threads is -1
  report(qopsCompile(module, NULL, NULL, -1, &function));
  require(qopsCompile(module, argv[1], NULL, 2, &function));
  qopsModuleDestroy(module);

  // CHECK: 3 inputs, 3 outputs; first input -1 x 2; unsigned output: 1
  QopsArray first = qopsFunctionGetInput(function, 0);
  printf("%zu inputs, %zu outputs; first input %d x %d; unsigned output: %d\n",
         qopsFunctionGetNumInputs(function),
         qopsFunctionGetNumOutputs(function), (int)first.shape[0],
         (int)first.shape[1],
         qopsFunctionGetOutput(function, 0).dtype == QopsDTypeU8);

  // CHECK: names: '' and 'y_scale'
  printf("names: '%s' and '%s'\n", qopsFunctionGetInputName(function, 0),
         qopsFunctionGetOutputName(function, 1));

  float x[] = {0.25F, 0.75F, -100.0F, 100.0F}, scale = 0.0F;
  int32_t zeroPoint = 128;
  QopsArray inputs[] = {{QopsDTypeF32, 2, {2, 2}, x, NULL},
                        {QopsDTypeF32, 0, {0}, &scale, NULL},
                        {QopsDTypeI32, 0, {0}, &zeroPoint, NULL}};
  QopsArray outputs[3];
  // CHECK: error: <source>:5:8: 'qops.quantize' op {{.*}}scale
  report(qopsFunctionRun(function, inputs, 3, outputs, 3));
  scale = 0.5F;
  // CHECK: error: @main takes 3 inputs {{.*}}, but got 2
  report(qopsFunctionRun(function, inputs, 2, outputs, 3));
  // CHECK: error: @main has 3 outputs, but got room for 1
  report(qopsFunctionRun(function, inputs, 3, outputs, 1));

  // CHECK: error: input 0 has 17 dimensions
  // CHECK: error: input 0 has an unknown dtype
  // CHECK: error: input 0 of @main has a wrong dimension: got float32[-1, 2]
  // CHECK: error: input 0 of @main has dimensions that are too large
  // CHECK: error: input 0 of @main has no data
  // CHECK: error: input 0 of @main has data that is not aligned
  const QopsArray good = inputs[0];
  const QopsArray bad[] = {{QopsDTypeF32, 17, {2, 2}, x, NULL},
                           {(QopsDType)15, 2, {2, 2}, x, NULL},
                           {QopsDTypeF32, 2, {-1, 2}, x, NULL},
                           {QopsDTypeF32, 2, {INT64_MAX / 2, 2}, x, NULL},
                           {QopsDTypeF32, 2, {2, 2}, NULL, NULL},
                           {QopsDTypeF32, 2, {1, 2}, (char *)x + 1, NULL}};
  for (size_t index = 0; index < sizeof(bad) / sizeof(bad[0]); ++index) {
    inputs[0] = bad[index];
    report(qopsFunctionRun(function, inputs, 3, outputs, 3));
  }
  inputs[0] = good;

  // Outputs outlive the function.
  // CHECK: 2 x 2: 128 130 0 255 at scale 0.5
  require(qopsFunctionRun(function, inputs, 3, outputs, 3));
  qopsFunctionDestroy(function);
  const uint8_t *y = outputs[0].data;
  printf("%d x %d: %d %d %d %d at scale %g\n", (int)outputs[0].shape[0],
         (int)outputs[0].shape[1], y[0], y[1], y[2], y[3],
         *(float *)outputs[1].data);
  for (int index = 0; index < 3; ++index)
    qopsArrayRelease(outputs[index].owner);
  return 0;
}
