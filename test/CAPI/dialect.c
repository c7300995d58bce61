// The dialect, its types and its passes in MLIR's C API, from C99.
//
// RUN: qops-capi-dialect-test 2>&1 | FileCheck %s

#include "qops-c/Dialect.h"

#include "mlir-c/Pass.h"

#include <stdio.h>

static MlirStringRef text(const char *string) {
  return mlirStringRefCreateFromCString(string);
}

static void print(MlirStringRef piece, void *file) {
  fwrite(piece.data, 1, piece.length, file);
}

static void describe(MlirType type) {
  if (mlirTypeIsNull(type)) {
    fputs("null\n", stderr);
    return;
  }
  mlirTypePrint(type, print, stderr);
  MlirTypeID id = mlirTypeGetTypeID(type);
  if (qopsTypeIsADynamic(type))
    fprintf(stderr, " dynamic %d %d %d", (int)qopsDynamicTypeGetStorage(type),
            (int)qopsDynamicTypeGetAxis(type),
            mlirTypeIDEqual(id, qopsDynamicTypeGetTypeID()));
  if (qopsTypeIsARowwise(type))
    fprintf(stderr, " rowwise %u %d %d", qopsRowwiseTypeGetBits(type),
            (int)qopsRowwiseTypeGetFormat(type),
            mlirTypeIDEqual(id, qopsRowwiseTypeGetTypeID()));
  if (qopsTypeIsABlocked(type))
    fprintf(stderr, " blocked %d",
            mlirTypeIDEqual(id, qopsBlockedTypeGetTypeID()));
  fputs(".\n", stderr);
}

static void testTypes(void) {
  MlirContext context = mlirContextCreate();
  // CHECK: !qops.dynamic<u8> dynamic 1 -1 1.
  describe(qopsDynamicTypeGet(context, QopsStorageU8, QOPS_NO_AXIS));
  // CHECK-NEXT: !qops.dynamic<i32, axis = 2> dynamic 2 2 1.
  describe(qopsDynamicTypeGet(context, QopsStorageI32, 2));
  // CHECK-NEXT: !qops.rowwise<4, fused> rowwise 4 1 1.
  describe(qopsRowwiseTypeGet(context, 4, QopsRowFormatFused));
  // CHECK-NEXT: !qops.rowwise<8, separate> rowwise 8 0 1.
  describe(mlirTypeParseGet(context, text("!qops.rowwise<8, separate>")));
  QopsBlockFormat format = qopsBlockedTypeGetFormat(mlirTypeParseGet(
      context, text("!qops.blocked<i4, 32, f16, zero_points>")));
  format.isTransposed = true;
  // CHECK-NEXT: !qops.blocked<i4, 32, f16, zero_points, transposed> blocked 1.
  describe(qopsBlockedTypeGet(context, format));
  // CHECK-NEXT: i8.
  describe(mlirTypeParseGet(context, text("i8")));

  // CHECK-NEXT: axis is -2, expected at least 0
  // CHECK-NEXT: null
  describe(qopsDynamicTypeGet(context, QopsStorageI8, -2));
  // CHECK-NEXT: unknown storage 3
  // CHECK-NEXT: null
  describe(qopsDynamicTypeGet(context, QopsStorageI32 + 1, 0));
  // CHECK-NEXT: a separate row has 4-bit codes
  // CHECK-NEXT: null
  describe(qopsRowwiseTypeGet(context, 4, QopsRowFormatSeparate));
  // CHECK-NEXT: unknown row format 2
  // CHECK-NEXT: null
  describe(qopsRowwiseTypeGet(context, 8, QopsRowFormatFused + 1));
  format.blockSize = 24;
  // CHECK-NEXT: block size is 24
  // CHECK-NEXT: null
  describe(qopsBlockedTypeGet(context, format));
  mlirContextDestroy(context);
}

static void testHandle(void) {
  MlirDialectHandle handle = mlirGetDialectHandle__qops__();
  MlirContext context = mlirContextCreate();
  mlirDialectHandleRegisterDialect(handle, context);
  MlirDialect dialect = mlirContextGetOrLoadDialect(
      context, mlirDialectHandleGetNamespace(handle));
  // CHECK-NEXT: qops 1
  print(mlirDialectGetNamespace(dialect), stderr);
  fprintf(stderr, " %d\n",
          mlirContextIsRegisteredOperation(context, text("qops.conv2d")));

  qopsRegisterPasses();
  qopsRegisterPasses();
  MlirPassManager passes = mlirPassManagerCreate(context);
  MlirOpPassManager root = mlirPassManagerGetAsOpPassManager(passes);
  mlirParsePassPipeline(root, text("builtin.module(qops-to-gpu{chip=sm_86})"),
                        print, stderr);
  // CHECK-NEXT: qops-lower-to-linalg{{.*}}chip=sm_86
  mlirPrintPassPipeline(root, print, stderr);
  fputs("\n", stderr);
  mlirPassManagerDestroy(passes);
  mlirContextDestroy(context);
}

static void testInvalidModule(void) {
  MlirContext context = mlirContextCreate();
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__qops__(), context);
  MlirLocation loc = mlirLocationFileLineColGet(context, text("net.py"), 3, 1);
  MlirModule source = mlirModuleCreateEmpty(loc);
  MlirOperationState state = mlirOperationStateGet(text("qops.relu"), loc);
  mlirBlockAppendOwnedOperation(mlirModuleGetBody(source),
                                mlirOperationCreate(&state));
  QopsModule *module = NULL;
  QopsError *error = qopsModuleCopyOf(source, &module);
  // CHECK-NEXT: 1 net.py:3:1: 'qops.relu' op
  fprintf(stderr, "%d %s\n", module == NULL, qopsErrorGetMessage(error));
  qopsErrorDestroy(error);
  mlirModuleDestroy(source);
  mlirContextDestroy(context);
}

int main(void) {
  testTypes();
  testHandle();
  testInvalidModule();
  return 0;
}
