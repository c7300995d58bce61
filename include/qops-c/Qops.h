//===- Qops.h - The C API of qops ---------------------------------*- C -*-===//
//
// Read a module, transform it, compile a function, and run it on arrays.
//
// A function that can fail returns a `QopsError *`: null on success, and
// otherwise the caller's to destroy, with nothing else handed out. Pointer
// arguments are never null unless their function says so. Any object may be
// used from several threads at once.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_C_QOPS_H
#define QOPS_C_QOPS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

typedef struct QopsError QopsError;

/// What went wrong, and where. It lives as long as the error.
const char *qopsErrorGetMessage(const QopsError *error);

/// Like every `Destroy` function, this accepts null.
void qopsErrorDestroy(QopsError *error);

//===----------------------------------------------------------------------===//
// Arrays
//===----------------------------------------------------------------------===//

typedef enum QopsDType {
  QopsDTypeBool,
  QopsDTypeI8,
  QopsDTypeU8,
  QopsDTypeI16,
  QopsDTypeU16,
  QopsDTypeI32,
  QopsDTypeU32,
  QopsDTypeI64,
  QopsDTypeU64,
  QopsDTypeF16,
  QopsDTypeBF16,
  QopsDTypeF32,
  QopsDTypeF64
} QopsDType;

#define QOPS_MAX_RANK 16

/// The size of a `?` dimension in a signature.
#define QOPS_DYNAMIC_SIZE (-1)

/// A dense row-major array. A scalar has rank 0.
typedef struct QopsArray {
  QopsDType dtype;
  int32_t rank;
  int64_t shape[QOPS_MAX_RANK];
  /// Aligned for one element. The data of an input is only read.
  void *data;
  /// Set in outputs, for `qopsArrayRelease`; ignored in inputs.
  void *owner;
} QopsArray;

/// Frees the data of an output, given its `owner`, which may be null.
void qopsArrayRelease(void *owner);

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

typedef struct QopsModule QopsModule;

/// Parses and verifies `size` bytes of MLIR text or bytecode.
QopsError *qopsModuleParse(const char *bytes, size_t size, QopsModule **module);
QopsError *qopsModuleParseFile(const char *path, QopsModule **module);
void qopsModuleDestroy(QopsModule *module);

/// Receives output piece by piece. It must not use the module.
typedef void (*QopsWriteCallback)(const char *bytes, size_t size,
                                  void *userData);

void qopsModulePrint(const QopsModule *module, QopsWriteCallback write,
                     void *userData);
QopsError *qopsModuleWriteBytecode(const QopsModule *module,
                                   QopsWriteCallback write, void *userData);

/// Runs passes, such as "qops-fold-params,cse". A failure changes nothing.
QopsError *qopsModuleRunPasses(QopsModule *module, const char *pipeline);

/// Binds input `indices[i]` of a function to a copy of `values[i]`. Its other
/// inputs keep their order. `entry` is as in `qopsCompile`. A failure changes
/// nothing.
QopsError *qopsModuleFreeze(QopsModule *module, const char *entry,
                            const size_t *indices, const QopsArray *values,
                            size_t count);

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

typedef struct QopsFunction QopsFunction;

/// Compiles one function of `module`, which it neither changes nor keeps.
///
/// `target`: a CPU target or "reference"; null for "host".
/// `entry`: null for `main`, or else the module's only public function.
/// `threads`: the most that one call uses; 0 for every usable CPU.
QopsError *qopsCompile(const QopsModule *module, const char *target,
                       const char *entry, int threads, QopsFunction **function);

/// No call may be in progress. Outputs stay valid.
void qopsFunctionDestroy(QopsFunction *function);

/// A quantized tensor counts as the arrays that it is made of.
size_t qopsFunctionGetNumInputs(const QopsFunction *function);
size_t qopsFunctionGetNumOutputs(const QopsFunction *function);

/// The element type and shape at `index`, which is in range; no data.
QopsArray qopsFunctionGetInput(const QopsFunction *function, size_t index);
QopsArray qopsFunctionGetOutput(const QopsFunction *function, size_t index);

/// Checks the inputs against the signature, with `I8` and `U8` standing for
/// each other, and runs the function. The caller releases each output.
QopsError *qopsFunctionRun(const QopsFunction *function,
                           const QopsArray *inputs, size_t numInputs,
                           QopsArray *outputs, size_t numOutputs);

//===----------------------------------------------------------------------===//
// Pack once, run many times
//===----------------------------------------------------------------------===//

/// The `qops.constant` inputs of a function, packed. It outlives them and the
/// function, and serves every function that packs them in the same way.
typedef struct QopsPrepared QopsPrepared;

/// Nonzero if the input at `index` is part of a `qops.constant` argument.
int qopsFunctionIsInputConstant(const QopsFunction *function, size_t index);

/// Packs `constants`: the constant inputs, in order.
QopsError *qopsFunctionPrepare(const QopsFunction *function,
                               const QopsArray *constants, size_t numConstants,
                               QopsPrepared **prepared);
void qopsPreparedDestroy(QopsPrepared *prepared);

/// `qopsFunctionRun` on the other inputs. That one takes them all, and packs
/// the constant ones on each call.
QopsError *qopsFunctionRunPrepared(const QopsFunction *function,
                                   const QopsPrepared *prepared,
                                   const QopsArray *inputs, size_t numInputs,
                                   QopsArray *outputs, size_t numOutputs);

#ifdef __cplusplus
}
#endif

#endif // QOPS_C_QOPS_H
