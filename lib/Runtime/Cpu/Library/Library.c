//===- Library.c - What a CPU library's functions call --------------------===//

#include "LibraryCall.h"
#include "Runtime/Common/Libc.h"
#include "Targets.h"

/// What an exported function does with the words that follow its inputs.
typedef const char *(*Action)(LibraryCall *call,
                              const QopsFunctionDescription *function,
                              const QopsWord *words);

/// The target in use. If it is null, `loadError` says why.
static const QopsTargetDescription *loadedTarget;
static char loadError[256] = "the library has not been initialized yet";

static const char *readPrepared(LibraryCall *call,
                                const QopsFunctionDescription *function,
                                char *prepared) {
  if (!prepared)
    return "the prepared inputs are null";
  if (*(const QopsFunctionDescription **)prepared != function)
    return "the prepared inputs are those of another function";
  prepared += kQopsAlignment;
  for (int64_t index = 0; index < call->entry->numPrepared; ++index) {
    int64_t *words = (int64_t *)prepared;
    call->slots[index] = words + 1;
    prepared += words[0];
  }
  return NULL;
}

/// Advances `words` past the input.
static const char *readInput(Value *input, const QopsWord **words,
                             bool needsData) {
  const QopsArrayDescription *array = input->array;
  const char *error = qopsReadInput(array, words, input->slot, &input->bytes);
  if (error || array->isScalar)
    return error;
  input->data = qopsGetData(input->slot, array->elementBytes);
  if (!needsData)
    return NULL;
  if (input->bytes && !input->data)
    return qopsFormatError("input %ld is null", array->position);
  if ((uintptr_t)input->data & (array->elementBytes - 1))
    return qopsFormatError("input %ld is not aligned for its elements",
                           array->position);
  return NULL;
}

static const char *runFunction(LibraryCall *call,
                               const QopsFunctionDescription *function,
                               const QopsWord *words) {
  (void)function;
  for (int64_t index = 0; index < call->entry->numOutputs; ++index)
    call->outputs[index].data = words++->pointer;
  const QopsThreads *threads = words[2].pointer;
  if (threads)
    call->threads = *threads;
  if (call->threads.count < 1 || call->threads.count > kQopsMaxThreads)
    return qopsFormatError("the number of threads is %d, expected 1 to %d",
                           call->threads.count, kQopsMaxThreads);
  const char *error = call->entry->runDry ? measureCall(call) : NULL;
  return error ? error : runInWorkspace(call, words[0].pointer, words[1].size);
}

static const char *getShapes(LibraryCall *call,
                             const QopsFunctionDescription *function,
                             const QopsWord *words) {
  (void)function;
  const char *error = measureCall(call);
  for (int64_t index = 0; !error && index < call->entry->numOutputs; ++index) {
    const Value *output = &call->outputs[index];
    void *shape = output->array->rank ? words++->pointer : NULL;
    if (shape)
      __builtin_memcpy(shape, getSizes(output),
                       output->array->rank * sizeof(int64_t));
  }
  return error;
}

static const char *getWorkspace(LibraryCall *call,
                                const QopsFunctionDescription *function,
                                const QopsWord *words) {
  (void)function;
  if (!words->pointer)
    return "the place for the size of the workspace is null";
  const char *error = measureCall(call);
  if (!error)
    *(size_t *)words->pointer = getWorkspaceSize(call);
  return error;
}

/// Gives each output its place in `prepared`, and describes it there.
static void layOutPrepared(LibraryCall *call,
                           const QopsFunctionDescription *function,
                           char *prepared) {
  *(const QopsFunctionDescription **)prepared = function;
  prepared += kQopsAlignment;
  for (int64_t index = 0; index < call->entry->numOutputs; ++index) {
    Value *output = &call->outputs[index];
    int64_t rank = output->array->rank, *words = (int64_t *)prepared;
    words[0] = qopsCountPreparedBytes(rank, output->bytes);
    output->data = prepared + qopsCountPreparedBytes(rank, 0);
    qopsDescribeDense(words + 1, output->data, rank, getSizes(output));
    prepared += words[0];
  }
}

static const char *prepare(LibraryCall *call,
                           const QopsFunctionDescription *function,
                           const QopsWord *words) {
  if (!function->prepared && !words->pointer)
    return "the place for the prepared inputs is null";
  const char *error = measureCall(call);
  if (error)
    return error;
  size_t size = kQopsAlignment, workspaceSize = getWorkspaceSize(call);
  for (int64_t index = 0; index < call->entry->numOutputs; ++index)
    size += qopsCountPreparedBytes(call->outputs[index].array->rank,
                                   call->outputs[index].bytes);
  void *prepared = function->prepared, *workspace = malloc(workspaceSize + 1);
  if (!workspace ||
      (!prepared && posix_memalign(&prepared, kQopsAlignment, size))) {
    free(workspace);
    return qopsFormatError("out of memory allocating %zu bytes",
                           size + workspaceSize);
  }
  qopsAdviseHugePages(prepared, size);
  layOutPrepared(call, function, prepared);
  // Without a dry run, blocks are placed as they grow. Start again from none,
  // as the run that measured them did.
  if (!call->entry->runDry)
    call->numBlocks = call->usedBytes = 0;
  error = runInWorkspace(call, workspace, workspaceSize);
  free(workspace);
  if (function->prepared)
    return error;
  if (error)
    free(prepared);
  else
    *(void **)words->pointer = prepared;
  return error;
}

/// Sets up a call of function `number` on the stack, reads its inputs, and runs
/// `action`.
static const char *dispatch(const QopsTargetDescription *target, int64_t number,
                            const QopsWord *words, Action action) {
  if (!target)
    return loadError;
  const QopsFunctionDescription *function = &target->functions[number];
  bool isPrepare = action == prepare;
  const QopsEntryDescription *entry =
      isPrepare ? &function->prepare : &function->entry;
  const QopsArrayDescription *arrays = entry->arrays + entry->numPrepared;
  int64_t numValues = entry->numInputs + entry->numOutputs, numWords = 0;
  for (int64_t index = 0; index < numValues; ++index)
    numWords += qopsCountDescriptorWords(arrays[index].rank);

  // C allows no array of length 0.
  Value values[numValues + 1];
  void *slots[entry->numPrepared + numValues + 1];
  int64_t descriptors[numWords + 1], *next = descriptors;
  Block blocks[target->maxBlocks];
  for (int64_t index = 0; index < numValues; ++index) {
    values[index] = (Value){&arrays[index], next, 0, NULL, -1};
    slots[entry->numPrepared + index] = next;
    next += qopsCountDescriptorWords(arrays[index].rank);
  }
  LibraryCall call = {.target = target,
                      .entry = entry,
                      .inputs = values,
                      .outputs = values + entry->numInputs,
                      .slots = slots,
                      .threads = {.count = 1},
                      .blocks = blocks};

  const char *error = NULL;
  if (!isPrepare && function->prepare.run)
    error = readPrepared(&call, function,
                         function->prepared ? function->prepared
                                            : words++->pointer);
  bool needsData = isPrepare || action == runFunction || !entry->runDry;
  int64_t numGiven = entry->numInputs - (isPrepare ? function->numWeights : 0);
  for (int64_t index = 0; !error && index < entry->numInputs; ++index) {
    QopsWord weights = {index < numGiven ? NULL
                                         : function->weights[index - numGiven]};
    const QopsWord *own = &weights;
    error =
        readInput(&values[index], index < numGiven ? &words : &own, needsData);
  }
  if (!error && needsData)
    error = checkCaches(&call);
  return error ? error : action(&call, function, words);
}

/// Chooses the target, and packs the library's own weights for it. The priority
/// puts this ahead of the program's constructors, which may call the library.
__attribute__((constructor(101))) static void loadLibrary(void) {
  const char *error = NULL;
  const QopsTargetDescription *target =
      chooseTarget(&qopsLibraryModule, &error);
  for (int64_t index = 0; !error && index < target->numFunctions; ++index)
    if (target->functions[index].prepared)
      error = dispatch(target, index, NULL, prepare);
  if (!error) {
    loadedTarget = target;
    return;
  }
  snprintf(loadError, sizeof(loadError), "%s", error);
}

const char *qopsLibraryRun(int64_t function, const QopsWord *words) {
  return dispatch(loadedTarget, function, words, runFunction);
}

const char *qopsLibraryGetShapes(int64_t function, const QopsWord *words) {
  return dispatch(loadedTarget, function, words, getShapes);
}

const char *qopsLibraryGetWorkspaceSize(int64_t function,
                                        const QopsWord *words) {
  return dispatch(loadedTarget, function, words, getWorkspace);
}

const char *qopsLibraryPrepare(int64_t function, const QopsWord *words) {
  return dispatch(loadedTarget, function, words, prepare);
}

void qopsLibraryRelease(void *prepared) { free(prepared); }

const char *qopsLibraryGetTarget(void) {
  return loadedTarget ? loadedTarget->name : NULL;
}
