//===- LibraryCall.h - Running a function without allocating ------*- C -*-===//
//
// Generated code allocates its temporaries and its results, but a library must
// use the caller's workspace and outputs. So two dry runs come first, which
// make the allocations and run no kernels. The first finds each result's shape,
// and which allocation holds it. The second plans the others in the workspace.
//
// A temporary takes the first free block, and a block is as large as the
// largest temporary that it ever holds. So smaller inputs never need more
// workspace.
//
// If allocations depend on data, there is no dry run. Blocks then grow as they
// are used, results are copied out, and measuring takes a real run on the heap.
//
//===----------------------------------------------------------------------===//

#ifndef QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYCALL_H
#define QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYCALL_H

#include "qops/Runtime/Cpu/Library.h"
#include "qops/Runtime/MemRef.h"

/// An input or output.
typedef struct {
  const QopsArrayDescription *array;
  /// A memref descriptor, or the value of a scalar.
  int64_t *slot;
  size_t bytes;
  /// The caller's memory.
  char *data;
  /// For an output, the number of the allocation that `data` replaces, or -1.
  int64_t allocation;
} Value;

/// A part of the workspace, which holds one temporary at a time.
typedef struct {
  /// Null while it is free.
  char *pointer;
  size_t offset, size;
} Block;

/// What one run of the generated code is for. The first two are dry runs.
typedef enum {
  kFindOutputs,
  kPlanWorkspace,
  kRunOnHeap,
  kRunInWorkspace
} RunMode;

typedef struct {
  const QopsTargetDescription *target;
  const QopsEntryDescription *entry;
  Value *inputs, *outputs;
  void **slots;
  QopsThreads threads;

  RunMode mode;
  /// Allocations are numbered in the order in which a run makes them.
  int64_t numAllocations;
  Block *blocks;
  int64_t numBlocks;
  /// Where the last block ends.
  size_t usedBytes;
  char *workspace;
  size_t workspaceBytes;
  /// Why an allocation was refused, unless it was for lack of memory.
  const char *refusal;
} LibraryCall;

static inline int64_t *getSizes(const Value *value) {
  return value->slot + kQopsSizesWord;
}

/// Refuses a cache that overlaps another input.
const char *checkCaches(const LibraryCall *call);

/// Finds the shapes of the outputs, and plans the workspace.
const char *measureCall(LibraryCall *call);

/// After `measureCall`, the size that a workspace at any address must have.
size_t getWorkspaceSize(const LibraryCall *call);

/// Runs the function. If it has a dry run, `measureCall` must come first.
const char *runInWorkspace(LibraryCall *call, void *workspace, size_t size);

#endif // QOPS_LIB_RUNTIME_CPU_LIBRARY_LIBRARYCALL_H
