//===- Call.c - One call of a library's function --------------------------===//

#include "Call.h"

#include "qops/Runtime/CheckValues.h"
#include "qops/Runtime/FloatModes.h"

// NOLINTBEGIN(performance-no-int-to-ptr): descriptors hold pointers as words.

/// No machine has this much, and the addresses of a dry run are above it.
static const size_t kTooManyBytes = (size_t)1 << 56;

_Thread_local Call *currentCall;

/// The thread's last message. It has room for a long path in a location.
static _Thread_local char lastError[4096];

const char *formatError(const char *text, ...) {
  va_list arguments;
  va_start(arguments, text);
  vsnprintf(lastError, sizeof(lastError), text, arguments);
  va_end(arguments);
  return lastError;
}

void abandonCall(const char *error) {
  currentCall->error = error;
  _longjmp(currentCall->failure, 1);
}

const char *measureValue(Value *value, const char *role) {
  const QopsArrayDescription *array = value->array;
  int64_t total = array->elementBytes;
  for (int64_t dim = 0; dim < array->rank; ++dim) {
    int64_t size = getSizes(value)[dim];
    if (size < 0)
      return formatError("%s %ld has a negative dimension: %ld", role,
                         array->position, size);
    if (__builtin_mul_overflow(total, size, &total))
      return formatError("%s %ld has dimensions that are too large", role,
                         array->position);
  }
  value->bytes = total;
  return NULL;
}

void describeValue(const Value *value) {
  value->slot[0] = value->slot[1] = (int64_t)value->data;
  value->slot[2] = 0;
  int64_t rank = value->array->rank, *sizes = getSizes(value);
  uint64_t stride = 1;
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    sizes[rank + dim] = (int64_t)stride;
    stride *= sizes[dim];
  }
}

static char *getResult(const Value *output) {
  if (output->array->isScalar)
    return (char *)output->slot;
  return (char *)output->slot[1] +
         output->slot[2] * output->array->elementBytes;
}

//===----------------------------------------------------------------------===//
// Allocations
//===----------------------------------------------------------------------===//

static char *getDryAddress(int64_t allocation) {
  return (char *)(kTooManyBytes + allocation);
}

static _Noreturn void refuse(size_t size) {
  abandonCall(formatError("out of memory allocating %zu bytes", size));
}

static Block *takeBlock(Call *call, size_t size) {
  Block *block = call->blocks, *end = block + call->numBlocks;
  while (block != end && block->pointer)
    ++block;
  if (block == end) {
    if (call->numBlocks == call->target->mostBlocks)
      abandonCall("the function holds too many temporaries at once");
    call->blocks[call->numBlocks++] = (Block){0};
  }
  if (size >= kTooManyBytes || call->used >= kTooManyBytes)
    refuse(size);
  // Generated code tells buffers apart by their addresses.
  size = qopsAlign(size ? size : 1);
  if (size > block->size) {
    *block = (Block){NULL, call->used, size};
    call->used += size;
  }
  return block;
}

// NOLINTBEGIN(readability-identifier-naming): upstream's lowering names these.

void *_mlir_memref_to_llvm_alloc(size_t size) {
  Call *call = currentCall;
  int64_t allocation = call->allocations++;
  if (call->source == kNumbers)
    return getDryAddress(allocation);
  for (int64_t index = 0; index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    if (output->allocation == allocation && output->bytes == size)
      return call->source == kWorkspace && size ? output->data
                                                : getDryAddress(allocation);
  }

  Block *block = takeBlock(call, size);
  if (call->source == kLayout)
    return block->pointer = getDryAddress(allocation);
  if (call->source == kHeap) {
    void *pointer = NULL;
    if (posix_memalign(&pointer, kQopsAlignment, block->size))
      refuse(size);
    return block->pointer = pointer;
  }
  if (call->used > call->capacity)
    abandonCall("the workspace is too small for these inputs");
  return block->pointer = call->workspace + block->offset;
}

void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t size) {
  (void)alignment;
  return _mlir_memref_to_llvm_alloc(size);
}

void _mlir_memref_to_llvm_free(void *pointer) {
  Call *call = currentCall;
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    if (call->blocks[index].pointer != pointer)
      continue;
    if (call->source == kHeap)
      free(pointer);
    call->blocks[index].pointer = NULL;
    return;
  }
}

// NOLINTEND(readability-identifier-naming)

/// See Codegen/Library.h.
void qopsKeep(int64_t address) { (void)address; }

void qopsParallelFor(LoopBody body, void *captures, int64_t count,
                     int64_t cyclesPerTask) {
  Call *call = currentCall;
  runLoop(&call->loops, body, captures, count, cyclesPerTask);
  // The caller's pool may have moved other calls through this thread.
  currentCall = call;
}

//===----------------------------------------------------------------------===//
// Runs
//===----------------------------------------------------------------------===//

// Generated code does not check its allocations, so a failed one jumps out of
// it. That skips no clean-up: all it holds is blocks.
static const char *runUntilAbandoned(Call *call, int32_t (*code)(void **)) {
  if (_setjmp(call->failure))
    return call->error;
  uint32_t status = code(call->slots);
  if (status == 0)
    return NULL;
  if (status >= call->target->numMessages)
    return "failed with no message";
  QopsCheckValues values = qopsTakeCheckValues();
  qopsFormatCheck(lastError, sizeof(lastError), call->target->messages[status],
                  &values);
  return lastError;
}

/// Leaves every block free, and the results in the slots.
static const char *runFrom(Call *call, Source source) {
  Call *outer = currentCall;
  uint32_t modes = qopsUseDefaultFloatModes();
  currentCall = call;
  call->source = source;
  call->allocations = 0;
  bool isDry = source == kNumbers || source == kLayout;
  const char *error =
      runUntilAbandoned(call, isDry ? call->entry->runDry : call->entry->run);
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    if (source == kHeap)
      free(call->blocks[index].pointer);
    call->blocks[index].pointer = NULL;
  }
  finishLoops(&call->loops);
  currentCall = outer;
  qopsRestoreFloatModes(modes);
  for (int64_t index = 0; !error && index < call->entry->numOutputs; ++index)
    error = measureValue(&call->outputs[index], "output");
  return error;
}

const char *measureCall(Call *call) {
  if (!call->entry->runDry)
    return runFrom(call, kHeap);
  const char *error = runFrom(call, kNumbers);
  if (error)
    return error;
  for (int64_t index = 0; index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    if (!output->array->isScalar && output->slot[2] == 0)
      output->allocation = (int64_t)(output->slot[1] - kTooManyBytes);
  }
  error = runFrom(call, kLayout);
  // Blocks that grew have left gaps.
  call->used = 0;
  for (int64_t index = 0; index < call->numBlocks; ++index) {
    call->blocks[index].offset = call->used;
    call->used += call->blocks[index].size;
  }
  return error;
}

size_t getWorkspaceSize(const Call *call) {
  return call->used ? call->used + kQopsAlignment : 0;
}

static bool overlaps(const Value *value, const void *start, size_t size) {
  uintptr_t own = (uintptr_t)value->data, other = (uintptr_t)start;
  return value->data && value->bytes && size &&
         (own < other ? other - own < value->bytes : own - other < size);
}

/// A kernel may read any part of an input after another has written.
static const char *checkOutputs(const Call *call, const void *workspace) {
  size_t size = getWorkspaceSize(call);
  const Value *end = call->outputs + call->entry->numOutputs;
  for (const Value *value = call->inputs; value != end; ++value) {
    bool isOutput = value >= call->outputs;
    const char *role = isOutput ? "output" : "input";
    int64_t position = value->array->position;
    if (overlaps(value, workspace, size))
      return formatError("%s %ld overlaps the workspace", role, position);
    if (!isOutput)
      continue;
    if (value->bytes && !value->data)
      return formatError("output %ld is null", position);
    if ((uintptr_t)value->data & (value->array->elementBytes - 1))
      return formatError("output %ld is not aligned for its elements",
                         position);
    for (const Value *other = call->inputs; other != value; ++other)
      if (overlaps(other, value->data, value->bytes))
        return formatError("output %ld overlaps %s %ld", position,
                           other < call->outputs ? "input" : "output",
                           other->array->position);
  }
  return NULL;
}

const char *runCall(Call *call, void *workspace, size_t size) {
  if (!workspace)
    size = 0;
  if (size < getWorkspaceSize(call))
    return formatError("the workspace is too small: it has %zu bytes, and "
                       "these inputs need %zu",
                       size, getWorkspaceSize(call));
  call->workspace = (char *)qopsAlign((uintptr_t)workspace);
  call->capacity = size < kQopsAlignment ? 0 : size - kQopsAlignment;

  bool isMeasured = call->entry->runDry != NULL;
  const char *error = isMeasured ? checkOutputs(call, workspace) : NULL;
  if (!error)
    error = runFrom(call, kWorkspace);
  if (!error && !isMeasured)
    error = checkOutputs(call, workspace);
  for (int64_t index = 0; !error && index < call->entry->numOutputs; ++index) {
    const Value *output = &call->outputs[index];
    if (output->bytes && getResult(output) != output->data)
      __builtin_memcpy(output->data, getResult(output), output->bytes);
  }
  return error;
}

// NOLINTEND(performance-no-int-to-ptr)
