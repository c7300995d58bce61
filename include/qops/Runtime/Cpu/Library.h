//===- Library.h - What a CPU library's functions call ------------*- C -*-===//
//
// qops-compile builds the CPU runtime into each library that it writes, along
// with the tables below, which describe the library's code.
//
// An exported function stores its parameters in an array of words, and passes
// that on with its number. Each returns null, or a message that lasts until the
// thread's next failure.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_RUNTIME_CPU_LIBRARY_H
#define QOPS_RUNTIME_CPU_LIBRARY_H

#include "qops/Runtime/Cpu/Call.h"
#include "qops/Runtime/Cpu/Memory.h"
#include "qops/Runtime/Parameters.h"

/// A compiled function. Every field here and below takes eight bytes.
typedef struct {
  QopsEntry run;
  /// Its dry run, which makes the same allocations and runs no kernels; see
  /// Codegen/Library.h. Null if the allocations depend on data.
  QopsEntry runDry;
  /// One for each slot.
  const QopsArrayDescription *arrays;
  int64_t numPrepared, numInputs, numOutputs;
} QopsEntryDescription;

typedef struct {
  /// `prepare.run` is null if there is nothing to prepare.
  QopsEntryDescription entry, prepare;
  /// The library's own unpacked weights, which are the last inputs of
  /// `prepare`.
  void *const *weights;
  int64_t numWeights;
  /// If those are its only inputs, `prepare` runs when the library is loaded,
  /// and writes its outputs here. Otherwise this is null.
  void *prepared;
} QopsFunctionDescription;

/// The `state` of AMX, which also needs the kernel's permission.
enum { kQopsTileState = 0x60000 };

/// A CPU feature, and the bit that tells whether this machine has it.
typedef struct {
  const char *name;
  /// On x86, the operands and the register of `cpuid`. On Arm, `leaf` is the
  /// operand of `getauxval`.
  int64_t leaf, subleaf, word, bit;
  /// On x86, the bits of XCR0 that say that the kernel saves its registers.
  int64_t state;
} QopsFeatureDescription;

typedef struct {
  const char *name;
  const QopsFeatureDescription *features;
  int64_t numFeatures;
  const QopsFunctionDescription *functions;
  int64_t numFunctions;
  /// What each status means.
  const char *const *messages;
  int64_t numMessages;
  /// The most temporaries that a call may hold at once.
  int64_t maxBlocks;
} QopsTargetDescription;

typedef struct {
  /// The best comes first.
  const QopsTargetDescription *targets;
  int64_t numTargets;
} QopsModuleDescription;

/// The size of one array's record in a block of prepared inputs. A record holds
/// this size, the array's descriptor, and its data. The records follow a header
/// of `kQopsAlignment` bytes, which points to the function's description.
static inline uint64_t qopsCountPreparedBytes(int64_t rank, uint64_t bytes) {
  return qopsAlign((4 + 2 * rank) * sizeof(int64_t)) + qopsAlign(bytes);
}

#ifndef __cplusplus

/// Defined by the compiled module.
extern const QopsModuleDescription qopsLibraryModule;

/// The words are the inputs, each a scalar or a pointer and its `?` sizes; a
/// pointer to each output; the workspace and its size; and the threads. A
/// handle from `qopsLibraryPrepare` comes first if the function takes one.
const char *qopsLibraryRun(int64_t function, const QopsWord *words);

/// After the inputs, a pointer to the shape of each output that has dimensions.
const char *qopsLibraryGetShapes(int64_t function, const QopsWord *words);

/// After the inputs, a pointer to the size.
const char *qopsLibraryGetWorkspaceSize(int64_t function,
                                        const QopsWord *words);

/// After the constant inputs, a pointer to the handle.
const char *qopsLibraryPrepare(int64_t function, const QopsWord *words);

void qopsLibraryRelease(void *prepared);

/// The name of the target in use; null if this machine runs none.
const char *qopsLibraryGetTarget(void);

#endif

#endif // QOPS_RUNTIME_CPU_LIBRARY_H
