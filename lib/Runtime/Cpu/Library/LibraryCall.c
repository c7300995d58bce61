//===- LibraryCall.c - Running a function without allocating --------------===//

#include "LibraryCall.h"

#include "LibraryPool.h"
#include "Runtime/Common/Libc.h"

// NOLINTBEGIN(performance-no-int-to-ptr): addresses are computed as integers.

//===----------------------------------------------------------------------===//
// Allocations
//===----------------------------------------------------------------------===//

/// No machine has this much memory, and no real address is this high.
static const size_t kTooManyBytes = (size_t)1 << 56;

/// A dry run never touches its memory, so a pointer can encode the number of
/// its allocation.
static char *getDryAddress(int64_t allocation) {
  return (char *)(kTooManyBytes + allocation);
}

/// The first free block, grown to hold `size` bytes; null on failure.
static Block *takeBlock(LibraryCall *call, size_t size) {
  Block *block = call->blocks, *end = block + call->numBlocks;
  while (block != end && block->pointer)
    ++block;
  if (block == end) {
    if (call->numBlocks == call->target->maxBlocks) {
      call->refusal = "the function holds too many temporaries at once";
      return NULL;
    }
    call->blocks[call->numBlocks++] = (Block){0};
  }
  if (size >= kTooManyBytes || call->usedBytes >= kTooManyBytes)
    return NULL;
  // Generated code tells buffers apart by address, so none may be empty.
  size = qopsAlign(size ? size : 1);
  if (size > block->size) {
    // Without a dry run its old place is never reused, and a loop may ask for a
    // little more each time.
    size_t least = call->entry->runDry ? 0 : qopsAlign(block->size / 2 * 3);
    size = size > least ? size : least;
    *block = (Block){NULL, call->usedBytes, size};
    call->usedBytes += size;
  }
  return block;
}

/// A library's code asks for no more than `kQopsAlignment`.
static void *allocateForCall(void *context, size_t size, size_t alignment) {
  (void)alignment;
  LibraryCall *call = context;
  int64_t allocation = call->numAllocations++;
  if (call->mode == kFindOutputs)
    return getDryAddress(allocation);
  for (int64_t index = 0; index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    if (output->allocation == allocation && output->bytes == size)
      return call->mode == kRunInWorkspace && size ? output->data
                                                   : getDryAddress(allocation);
  }

  Block *block = takeBlock(call, size);
  if (!block)
    return NULL;
  if (call->mode == kPlanWorkspace)
    return block->pointer = getDryAddress(allocation);
  if (call->mode == kRunOnHeap) {
    void *pointer = NULL;
    if (posix_memalign(&pointer, kQopsAlignment, block->size) != 0)
      return NULL;
    return block->pointer = pointer;
  }
  if (call->usedBytes > call->workspaceBytes) {
    call->refusal = "the workspace is too small for these inputs";
    return NULL;
  }
  return block->pointer = call->workspace + block->offset;
}

static void deallocateForCall(void *context, void *pointer) {
  LibraryCall *call = context;
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    if (call->blocks[index].pointer != pointer)
      continue;
    if (call->mode == kRunOnHeap)
      free(pointer);
    call->blocks[index].pointer = NULL;
    return;
  }
}

/// Dry runs call this so that LLVM keeps an allocation; see Codegen/Library.h.
void qopsKeep(int64_t address) { (void)address; }

//===----------------------------------------------------------------------===//
// Runs
//===----------------------------------------------------------------------===//

static const QopsCallProvider kLibraryProvider = {
    allocateForCall, deallocateForCall, acquireLibraryPool, releaseLibraryPool};

/// Null if the run succeeded.
static const char *describeResult(const LibraryCall *call,
                                  QopsCallResult result) {
  if (result.isAborted)
    return call->refusal ? call->refusal
                         : qopsFormatError("out of memory allocating %zu bytes",
                                           result.refusedBytes);
  if (result.status == 0)
    return NULL;
  if ((uint32_t)result.status >= call->target->numMessages)
    return "failed with no message";
  QopsCheckValues values = qopsTakeCheckValues();
  return qopsFormatCheckError(call->target->messages[result.status], &values);
}

/// Leaves every block free, and the results in the slots.
static const char *runInMode(LibraryCall *call, RunMode mode) {
  call->mode = mode;
  call->numAllocations = 0;
  bool isDry = mode == kFindOutputs || mode == kPlanWorkspace;
  QopsCall setup = {&kLibraryProvider, call, call->threads,
                    /*splitsEveryLoop=*/false};
  QopsCallResult result = qopsRunCall(
      &setup, isDry ? call->entry->runDry : call->entry->run, call->slots);
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    if (mode == kRunOnHeap)
      free(call->blocks[index].pointer);
    call->blocks[index].pointer = NULL;
  }
  const char *error = describeResult(call, result);
  for (int64_t index = 0; !error && index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    error =
        qopsCountBytes(output->array, output->slot, "output", &output->bytes);
  }
  return error;
}

const char *measureCall(LibraryCall *call) {
  if (!call->entry->runDry)
    return runInMode(call, kRunOnHeap);
  const char *error = runInMode(call, kFindOutputs);
  if (error)
    return error;
  for (int64_t index = 0; index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    if (!output->array->isScalar && output->slot[kQopsOffsetWord] == 0)
      output->allocation =
          (int64_t)(output->slot[kQopsAlignedWord] - kTooManyBytes);
  }
  error = runInMode(call, kPlanWorkspace);
  // A block that grew has moved to the end. Close the gaps that this left.
  call->usedBytes = 0;
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    call->blocks[index].offset = call->usedBytes;
    call->usedBytes += call->blocks[index].size;
  }
  return error;
}

size_t getWorkspaceSize(const LibraryCall *call) {
  return call->usedBytes ? call->usedBytes + kQopsAlignment : 0;
}

static bool overlaps(const Value *value, const void *start, size_t size) {
  return value->data && qopsOverlap(value->data, value->bytes, start, size);
}

const char *checkCaches(const LibraryCall *call) {
  for (const Value *cache = call->inputs; cache != call->outputs; ++cache)
    for (const Value *other = call->inputs;
         cache->array->isCache && other != call->outputs; ++other)
      if (other != cache && overlaps(other, cache->data, cache->bytes))
        return qopsFormatError("input %ld is a cache, and overlaps input %ld",
                               cache->array->position, other->array->position);
  return NULL;
}

/// Outputs and the workspace may overlap nothing, since one kernel may read any
/// part of an input after another kernel has written its result.
static const char *checkOutputs(const LibraryCall *call,
                                const void *workspace) {
  size_t size = getWorkspaceSize(call);
  const Value *end = call->outputs + call->entry->numOutputs;
  for (const Value *value = call->inputs; value != end; ++value) {
    bool isOutput = value >= call->outputs;
    const char *role = isOutput ? "output" : "input";
    int64_t position = value->array->position;
    if (overlaps(value, workspace, size))
      return qopsFormatError("%s %ld overlaps the workspace", role, position);
    if (!isOutput)
      continue;
    if (value->bytes && !value->data)
      return qopsFormatError("output %ld is null", position);
    if ((uintptr_t)value->data & (value->array->elementBytes - 1))
      return qopsFormatError("output %ld is not aligned for its elements",
                             position);
    for (const Value *other = call->inputs; other != value; ++other)
      if (overlaps(other, value->data, value->bytes))
        return qopsFormatError("output %ld overlaps %s %ld", position,
                               other < call->outputs ? "input" : "output",
                               other->array->position);
  }
  return NULL;
}

/// Copies a result that the kernels did not write to the caller's memory.
static void copyOut(const Value *output) {
  const char *result =
      output->array->isScalar
          ? (const char *)output->slot
          : qopsGetData(output->slot, output->array->elementBytes);
  if (output->bytes && result != output->data)
    __builtin_memcpy(output->data, result, output->bytes);
}

const char *runInWorkspace(LibraryCall *call, void *workspace, size_t size) {
  if (!workspace)
    size = 0;
  if (size < getWorkspaceSize(call))
    return qopsFormatError("the workspace is too small: it has %zu bytes, and "
                           "these inputs need %zu",
                           size, getWorkspaceSize(call));
  call->workspace = (char *)qopsAlign((uintptr_t)workspace);
  call->workspaceBytes = size < kQopsAlignment ? 0 : size - kQopsAlignment;

  bool isMeasured = call->entry->runDry != NULL;
  const char *error = isMeasured ? checkOutputs(call, workspace) : NULL;
  if (!error)
    error = runInMode(call, kRunInWorkspace);
  if (!error && !isMeasured)
    error = checkOutputs(call, workspace);
  for (int64_t index = 0; !error && index < call->entry->numOutputs; ++index)
    copyOut(&call->outputs[index]);
  return error;
}

// NOLINTEND(performance-no-int-to-ptr)
