//===- Dialect.h - qops in MLIR's C API ---------------------------*- C -*-===//
//
// For a program that builds and transforms IR through `mlir-c`. `Qops.h`, which
// needs no header of MLIR's, compiles and runs the result.
//
// `libQopsC.so` also exports `mlir-c`'s functions for IR, passes, `func`,
// `quant`, `Transforms.h` and `RegisterEverything.h`, so it is the only library
// to link. An op with optional operands that `mlirOperationCreate` makes needs
// the attribute `operandSegmentSizes`.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_C_DIALECT_H
#define QOPS_C_DIALECT_H

#include "mlir-c/IR.h"
#include "qops-c/Qops.h"

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Registration
//===----------------------------------------------------------------------===//

/// `mlirGetDialectHandle__qops__`: the dialect alone, to build and parse IR.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Qops, qops);

/// Adds qops and the upstream dialects and interfaces that its pipelines use,
/// and calls `qopsRegisterPasses`.
void qopsRegisterEverything(MlirDialectRegistry registry);

/// Makes the passes and pipelines known to `mlirParsePassPipeline`.
void qopsRegisterPasses(void);

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

// `!quant.uniform` is in `mlir-c/Dialect/Quant.h`. Given bad parameters, a
// `Get` function emits a diagnostic and returns a null type.

typedef enum QopsStorage {
  QopsStorageI8,
  QopsStorageU8,
  QopsStorageI32
} QopsStorage;

/// The axis of a type with one scale for the whole tensor.
#define QOPS_NO_AXIS (-1)

/// `!qops.dynamic<storage, axis = axis>`
MlirType qopsDynamicTypeGet(MlirContext context, QopsStorage storage,
                            int64_t axis);
MlirTypeID qopsDynamicTypeGetTypeID(void);
bool qopsTypeIsADynamic(MlirType type);
QopsStorage qopsDynamicTypeGetStorage(MlirType type);
int64_t qopsDynamicTypeGetAxis(MlirType type);

typedef enum QopsRowFormat {
  QopsRowFormatSeparate,
  QopsRowFormatFused
} QopsRowFormat;

/// `!qops.rowwise<bits, format>`
MlirType qopsRowwiseTypeGet(MlirContext context, unsigned bits,
                            QopsRowFormat format);
MlirTypeID qopsRowwiseTypeGetTypeID(void);
bool qopsTypeIsARowwise(MlirType type);
unsigned qopsRowwiseTypeGetBits(MlirType type);
QopsRowFormat qopsRowwiseTypeGetFormat(MlirType type);

typedef struct QopsBlockFormat {
  unsigned bits;
  bool isSigned;
  int64_t blockSize;
  MlirType scaleType;
  bool hasZeroPoints;
  bool isTransposed;
} QopsBlockFormat;

/// `!qops.blocked<codes, blockSize, scaleType, ...>`
MlirType qopsBlockedTypeGet(MlirContext context, QopsBlockFormat format);
MlirTypeID qopsBlockedTypeGetTypeID(void);
bool qopsTypeIsABlocked(MlirType type);
QopsBlockFormat qopsBlockedTypeGetFormat(MlirType type);

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

/// Verifies `source`, and copies it for `qopsCompile`. The copy may outlive the
/// context.
QopsError *qopsModuleCopyOf(MlirModule source, QopsModule **module);

#ifdef __cplusplus
}
#endif

#endif // QOPS_C_DIALECT_H
