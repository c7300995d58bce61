//===- Qops.h - The C API of qops ---------------------------------*- C -*-===//
//
// Read a module, transform it, compile a function, and run it on arrays.
//
// A function that can fail returns a `QopsError *`: null on success, and
// otherwise the caller's to destroy, with nothing else handed out. Pointer
// arguments are never null unless their function says so. Any object may be
// used from several threads at once.
//
// A call that fails leaves its function usable. On a CPU, a function may also
// be called after a `fork`, and these rules hold:
//
// - A call rounds to nearest and keeps subnormals whatever the caller has set,
//   and restores the caller's modes.
// - Temporaries are kept for the next call, so a repeated call allocates only
//   its outputs. A block that 32 calls in a row have not used is freed.
// - Functions share worker threads, which sleep when they have no work. Small
//   loops run on the calling thread, and so does a whole call while other calls
//   keep the CPUs busy.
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
  /// Set in outputs, for `qopsArrayRelease`; ignored in inputs on the host.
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
/// `target`: a CPU target, "reference", "cuda" or "cuda-sim"; null for "host".
/// `entry`: null for `main`, or else the module's only public function.
/// `threads`: the most that one call uses; 0 for every usable CPU.
QopsError *qopsCompile(const QopsModule *module, const char *target,
                       const char *entry, int threads, QopsFunction **function);

/// Writes the code and the weights of a compiled function to a file. A failure
/// leaves `path` as it was.
QopsError *qopsFunctionSave(const QopsFunction *function, const char *path);

/// Reads a saved function, unless the file is damaged, is in the format of
/// a later version, or is for a target that this machine cannot run. It holds
/// machine code, so load only a file that you would load as a library.
QopsError *qopsFunctionLoad(const char *path, int threads,
                            QopsFunction **function);

/// No call may be in progress. Outputs stay valid.
void qopsFunctionDestroy(QopsFunction *function);

/// A quantized tensor counts as the arrays that it is made of.
size_t qopsFunctionGetNumInputs(const QopsFunction *function);
size_t qopsFunctionGetNumOutputs(const QopsFunction *function);

/// The element type and shape at `index`, which is in range; no data.
QopsArray qopsFunctionGetInput(const QopsFunction *function, size_t index);
QopsArray qopsFunctionGetOutput(const QopsFunction *function, size_t index);

/// The name at `index`, which is in range; "" if it has none. It lasts as long
/// as the function.
const char *qopsFunctionGetInputName(const QopsFunction *function,
                                     size_t index);
const char *qopsFunctionGetOutputName(const QopsFunction *function,
                                      size_t index);

/// Checks the inputs against the signature, where only a plain `i8` takes both
/// `I8` and `U8`, and runs the function. The caller releases each output.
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

//===----------------------------------------------------------------------===//
// CUDA
//===----------------------------------------------------------------------===//

// The functions above work on the CUDA targets too, with arrays on the host and
// on the default stream. These also take streams and device memory.

/// `qopsCompile` for the `target` "cuda" or "cuda-sim".
///
/// `chip`: such as "sm_80"; null for the device's own, or sm_80 on "cuda-sim".
/// `dp4a`: nonzero to put every quantized conv on NCHW4 and `dp4a`.
QopsError *qopsCompileForCuda(const QopsModule *module, const char *target,
                              const char *entry, const char *chip, int dp4a,
                              QopsFunction **function);

/// A flag that does what `dp4a` does above.
#define QOPS_DP4A 1u
/// A flag that allows float sums in any order, and so on the tensor cores.
#define QOPS_REORDER_SUMS 2u
/// A flag that first times the schedules of each layer on the device, unless
/// the tuning file has that layer, and adds the fastest to the file.
#define QOPS_TUNE 4u

/// `qopsCompile` and `qopsCompileForCuda` in one, for any target. `flags` is a
/// bitwise or of those above.
QopsError *qopsCompileWithFlags(const QopsModule *module, const char *target,
                                const char *entry, int threads,
                                const char *chip, unsigned flags,
                                QopsFunction **function);

/// `qopsCompileWithFlags` for "cuda" or "cuda-sim", with the schedules of the
/// tuning file at the path `tuning`. If that is null there is no file, or with
/// `QOPS_TUNE` it is qops-tuning.txt.
QopsError *qopsCompileWithTuning(const QopsModule *module, const char *target,
                                 const char *entry, const char *chip,
                                 unsigned flags, const char *tuning,
                                 QopsFunction **function);

/// The device of the inputs that are outputs of qops, or else that of the
/// thread's current context, or else device 0.
#define QOPS_CURRENT_DEVICE (-1)

/// Where a call runs, and where its arrays are.
typedef struct QopsPlacement {
  int device;
  /// A `CUstream` or `cudaStream_t`; null for the default stream.
  void *stream;
  /// For each input, nonzero if its data is on the device; null if none is.
  /// The `owner` of such an input is null, unless it is an output of qops. Then
  /// the call comes after the work that writes it, whatever the stream, and it
  /// may be released as soon as the call returns.
  const unsigned char *inputsOnDevice;
  /// Nonzero to leave the outputs on the device, except for bare scalars.
  int outputsOnDevice;
  /// Unless null, called once when the inputs are no longer read, even if the
  /// call fails. That may be within a later call on any thread, and is at the
  /// latest when the function is destroyed.
  void (*onInputsRead)(void *userData);
  void *userData;
} QopsPlacement;

/// `qopsFunctionRunPrepared`, or `qopsFunctionRun` if `prepared` is null. With
/// every array on the device it only queues the work, unless the function
/// checks or reads back data there.
QopsError *qopsFunctionRunOn(const QopsFunction *function,
                             const QopsPlacement *placement,
                             const QopsPrepared *prepared,
                             const QopsArray *inputs, size_t numInputs,
                             QopsArray *outputs, size_t numOutputs);

/// `qopsFunctionPrepare`. The result stays on the device, for any stream.
QopsError *qopsFunctionPrepareOn(const QopsFunction *function,
                                 const QopsPlacement *placement,
                                 const QopsArray *constants,
                                 size_t numConstants, QopsPrepared **prepared);

/// Copies any host array to a device of the function's target. The `copy` is
/// like an output.
QopsError *qopsFunctionUpload(const QopsFunction *function, int device,
                              void *stream, const QopsArray *array,
                              QopsArray *copy);

/// The device that an output is on; -1 if it is on the host.
int qopsArrayGetDevice(const QopsArray *output);

/// Makes `stream` wait until an output on a device is written. An output may be
/// released while work on it is queued on its own stream, or on these.
QopsError *qopsArrayShare(const QopsArray *output, void *stream);

/// Waits until an output on a device is written, and copies it to `host`.
QopsError *qopsArrayDownload(const QopsArray *output, void *host);

//===----------------------------------------------------------------------===//
// Caches in place
//===----------------------------------------------------------------------===//

/// An input that a function returns with rows appended, such as the keys of a
/// decoder's layer. The functions above copy it on each call.
typedef struct QopsCache {
  /// As `qopsFunctionGetInput` and `qopsFunctionGetOutput` count them.
  size_t input, output;
  /// The dimension that grows.
  int32_t axis;
} QopsCache;

size_t qopsFunctionGetNumCaches(const QopsFunction *function);

/// The cache at `index`, which is in range. They are in the inputs' order.
QopsCache qopsFunctionGetCache(const QopsFunction *function, size_t index);

/// `qopsFunctionRunOn`, but each cache's input is a buffer that the call
/// writes. Its size along the axis is its capacity, and `lengths` has the rows
/// in use, for each cache. Its output describes that buffer, with no owner.
///
/// A call that succeeds sets `lengths`. One that fails, as when a cache is
/// full, leaves them as they were, and the rows of each sequence too.
///
/// A buffer may overlap no other input. On CUDA it is on the device, and
/// aligned to 16 bytes. `placement` and `prepared` may be null.
QopsError *qopsFunctionRunInPlace(const QopsFunction *function,
                                  const QopsPlacement *placement,
                                  const QopsPrepared *prepared,
                                  const QopsArray *inputs, size_t numInputs,
                                  int64_t *lengths, size_t numLengths,
                                  QopsArray *outputs, size_t numOutputs);

#ifdef __cplusplus
}
#endif

#endif // QOPS_C_QOPS_H
