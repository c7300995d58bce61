//===- CachedCall.cpp - A call of a function that has caches --------------===//
//
// ## When a KV cache is copied
//
// In Python, a present is a view of the first rows of a buffer with room to
// spare. Any function with a cache of that shape can append to it.
//
// - If the past is the longest view of its buffer that is still alive, the call
//   appends in place. A full buffer first moves to one that is at least half as
//   large again.
// - Any other past is copied to a new buffer, once. That includes a slice of a
//   present, and a view that has already been appended to, as in a beam search.
// - A batch whose shorter sequences are padded at the end, or a buffer of fixed
//   length, must keep the padding that the past shows. Two buffers then take
//   turns, and a call copies only the rows after the end of the shortest
//   sequence.
//
// On CUDA, a present on the host keeps its copy on the device, and a step
// downloads only the new rows. One on the device is a `DeviceArray`, which
// DLPack exports as a copy. A call with caches waits for its stream, so it
// cannot be captured in a graph, unless it was compiled with `caches=False`.
//
//===----------------------------------------------------------------------===//

#include "CachedCall.h"

#include "qops/Dialect/IR/CacheChecks.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Runtime/Parameters.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// A new buffer has room for at least this many more rows.
constexpr int64_t kSpareRows = 32;
/// A guess may come from a size that is no number of tokens, so it is limited.
constexpr int64_t kMostGuessedRows = 2048;
/// No machine has this many bytes, and sums of smaller sizes cannot overflow.
constexpr int64_t kTooManyBytes = int64_t(1) << 56;

CachedCall::CachedCall(const Executable &function, ArrayRef<ArrayView> inputs,
                       SmallVectorImpl<OwnedArray> &outputs,
                       Placement placement)
    : function(function), inputs(inputs),
      numPrepared(inputs.size() - function.varyingSignature.inputs.size()),
      outputs(outputs), placement(std::move(placement)) {
  caches.reserve(function.numCaches);
  for (auto [number, spec] : llvm::enumerate(function.varyingSignature.inputs))
    if (spec.isCache()) {
      const ArrayView &past = inputs[numPrepared + number];
      caches.push_back(
          {spec, numPrepared + number, past, past.shape[spec.cacheAxis]});
    }
}

Error CachedCall::run(const CacheUse &use) {
  givesViews = use.kind == CacheUse::Kind::Views;
  Error error = use.kind == CacheUse::Kind::CallersBuffers
                    ? runInCallersBuffers(use.lengths)
                    : runInOwnBuffers();
  if (error)
    outputs.clear();
  return error;
}

Error CachedCall::invoke() {
  SmallVector<ArrayView, 0> all;
  all.reserve(inputs.size() + caches.size() + 1);
  llvm::append_range(all, inputs);
  for (const Cache &cache : caches) {
    if (cache.view) {
      const CacheBuffer &buffer = *cache.view->buffer;
      all[cache.index] = (buffer.device ? buffer.device : buffer.host)->view();
    }
    all.push_back({DType::I64, {}, &cache.length});
  }
  all.push_back({DType::I64, {}, &sharedRows});
  outputs.clear();
  outputs.reserve(function.signature.outputs.size());
  return function.invoke(all, outputs, placement);
}

DType CachedCall::getDType(const Cache &cache) const {
  return function.signature.outputs[cache.spec.cacheOutput].dtype;
}

int64_t CachedCall::getNewLength(const Cache &cache) const {
  return *static_cast<const int64_t *>(outputs[cache.spec.cacheOutput].data);
}

//===----------------------------------------------------------------------===//
// The caller's buffers
//===----------------------------------------------------------------------===//

Error CachedCall::checkCallersBuffer(const Cache &cache) const {
  const ArrayView &buffer = cache.past;
  size_t bytes = buffer.getNumBytes();
  // The call would write to a copy.
  if (function.usesDevice() && bytes != 0 &&
      (!buffer.isOnDevice ||
       reinterpret_cast<uintptr_t>(buffer.data) % kQopsDeviceAlignment))
    return createStringError("input %zu is a cache, so it must be on the "
                             "device, and aligned to %d bytes",
                             getNumber(cache.index), kQopsDeviceAlignment);
  for (size_t index : llvm::seq(numPrepared, inputs.size()))
    if (const ArrayView &other = inputs[index];
        index != cache.index && other.isOnDevice == buffer.isOnDevice &&
        qopsOverlap(buffer.data, bytes, other.data, other.getNumBytes()))
      return createStringError("input %zu is a cache, and overlaps input %zu",
                               getNumber(cache.index), getNumber(index));
  return Error::success();
}

Error CachedCall::runInCallersBuffers(MutableArrayRef<int64_t> lengths) {
  bool writesOurBuffer = false;
  for (auto [cache, length] : llvm::zip_equal(caches, lengths)) {
    if (Error error = checkCallersBuffer(cache))
      return error;
    cache.length = length;
    writesOurBuffer |= cache.past.buffer != nullptr;
  }
  if (Error error = invoke())
    return error;
  // A `cuda::Buffer` tracks only the work that first wrote it.
  if (writesOurBuffer && placement.stream)
    if (Error error = function.wait(placement))
      return error;
  for (auto [cache, length] : llvm::zip_equal(caches, lengths)) {
    length = getNewLength(cache);
    outputs[cache.spec.cacheOutput] = {
        cache.past.dtype, llvm::to_vector(cache.past.shape),
        const_cast<void *>(cache.past.data), nullptr};
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Our own buffers
//===----------------------------------------------------------------------===//

Expected<OwnedArray> CachedCall::allocate(DType dtype, ArrayRef<int64_t> shape,
                                          bool onDevice) const {
  if (multiplyKnownSizes(shape, getSize(dtype)) >= kTooManyBytes)
    return createStringError("out of memory allocating a cache of " +
                             ArraySpec{dtype, llvm::to_vector(shape)}.str());
  return onDevice ? function.allocateOnDevice(dtype, shape, placement)
                  : OwnedArray::allocate(dtype, shape);
}

Error CachedCall::flushCopies() {
  SmallVector<RowCopy, 0> due = std::exchange(copies, {});
  return due.empty() ? Error::success() : function.copyRows(due, placement);
}

void CachedCall::tryToClaim(Cache &cache) {
  if (!cache.past.cache)
    return;
  const std::shared_ptr<CacheBuffer> &buffer = cache.past.cache->buffer;
  if (buffer->driver != function.getDriver() ||
      buffer->host.has_value() == placement.outputsOnDevice ||
      buffer->getArray().dtype != getDType(cache) ||
      buffer->getCapacity() == cache.length)
    return;
  cache.view = CacheView::claim(buffer, cache.length);
  if (!cache.view)
    return;
  cache.isShared = true;
  cache.readyRows = cache.length;
  sharedRows = INT64_MAX;
  if (buffer->device && placement.device < 0)
    placement.device = cuda::getDevice(*buffer->device->buffer);
}

/// The new tokens are usually a `?` of another input. A guess that is too low
/// costs the part of a call that comes before the first append.
int64_t CachedCall::guessAddedRows() const {
  int64_t largest = 0;
  for (auto [spec, input] : llvm::zip_equal(function.varyingSignature.inputs,
                                            inputs.drop_front(numPrepared)))
    for (auto [declared, size] : llvm::zip_equal(spec.shape, input.shape))
      if (!spec.isCache() && ShapedType::isDynamic(declared))
        largest = std::max(largest, size);
  return std::min(largest, kMostGuessedRows);
}

Expected<std::shared_ptr<CacheBuffer>>
CachedCall::createBuffer(const Cache &cache, int64_t capacity) const {
  auto buffer = std::make_shared<CacheBuffer>();
  buffer->axis = cache.spec.cacheAxis;
  buffer->driver = function.getDriver();
  SmallVector<int64_t> shape(cache.past.shape);
  shape[buffer->axis] = capacity;
  DType dtype = getDType(cache);
  if (function.usesDevice())
    if (Error error =
            allocate(dtype, shape, /*onDevice=*/true).moveInto(buffer->device))
      return error;
  if (!function.usesDevice() || (givesViews && !placement.outputsOnDevice))
    if (Error error =
            allocate(dtype, shape, /*onDevice=*/false).moveInto(buffer->host))
      return error;
  return buffer;
}

/// `buffer` has no views, and the first `readyRows` rows of the past.
void CachedCall::moveTo(std::shared_ptr<CacheBuffer> buffer, Cache &cache,
                        int64_t readyRows) {
  const CacheView *source = cache.past.cache;
  copies.push_back({(buffer->device ? buffer->device : buffer->host)->view(),
                    source ? source->buffer->getArray().view() : cache.past,
                    buffer->axis, readyRows, cache.length - readyRows,
                    getNumber(cache.index)});
  cache.view = CacheView::claim(std::move(buffer), 0);
  cache.readyRows = readyRows;
  cache.isShared = cache.takesTurns = false;
}

Error CachedCall::moveToLargerBuffer(Cache &cache, int64_t added) {
  // Growing by half copies each row three times at most, on average.
  int64_t length = std::min(cache.length, kTooManyBytes);
  auto buffer =
      createBuffer(cache, length + kSpareRows +
                              std::clamp(added, length / 2, kTooManyBytes));
  if (buffer)
    moveTo(std::move(*buffer), cache, /*readyRows=*/0);
  return buffer.takeError();
}

Error CachedCall::moveToSpareBuffer(Cache &cache) {
  int64_t equalRows = 0;
  std::shared_ptr<CacheBuffer> spare = cache.view->buffer->takeSpare(equalRows);
  if (!spare)
    if (Error error = createBuffer(cache, cache.getCapacity()).moveInto(spare))
      return error;
  moveTo(std::move(spare), cache, equalRows);
  cache.takesTurns = true;
  return Error::success();
}

/// Reads the two sizes at the end of a full cache's `message`.
static bool parseFullCache(StringRef message, int64_t &needed,
                           int64_t &capacity) {
  auto [length, room] =
      message.rsplit(kFullCacheMessage).second.split(kCapacityMessage);
  return !length.getAsInteger(10, needed) && !room.getAsInteger(10, capacity);
}

/// Gives other buffers to the caches that `error` may be about; see
/// CacheChecks.h. If there are none, the error stands.
Error CachedCall::recoverFrom(Error error) {
  std::string message = toString(std::move(error));
  // Queued work must end while the rows that it writes are still claimed.
  if (function.usesDevice())
    consumeError(function.wait(placement));
  int64_t needed = 0, capacity = 0, row = 0;
  bool isFull = parseFullCache(message, needed, capacity) && needed > capacity;
  bool overwrites = !StringRef(message)
                         .rsplit(kSharedRowsMessage)
                         .second.getAsInteger(10, row) &&
                    row >= 0 && row < sharedRows;
  if (overwrites)
    sharedRows = row;
  for (Cache &cache : caches) {
    if (isFull && cache.getCapacity() == capacity) {
      if (Error failure = moveToLargerBuffer(cache, needed - cache.length))
        return failure;
    } else if (overwrites && cache.isShared) {
      if (Error failure = moveToSpareBuffer(cache))
        return failure;
    }
  }
  return overwrites || !copies.empty() ? Error::success()
                                       : createStringError(Twine(message));
}

/// Replaces the new length among the outputs by the cache's rows.
Error CachedCall::publish(Cache &cache) {
  const CacheBuffer &buffer = *cache.view->buffer;
  const OwnedArray &whole = buffer.getArray();
  int64_t length = getNewLength(cache);
  OwnedArray &output = outputs[cache.spec.cacheOutput];
  output.dtype = whole.dtype;
  output.shape = whole.shape;
  output.shape[buffer.axis] = length;
  if (!givesViews) {
    if (Error error = allocate(whole.dtype, SmallVector<int64_t>(output.shape),
                               placement.outputsOnDevice)
                          .moveInto(output))
      return error;
    copies.push_back({output.view(), whole.view(), buffer.axis, 0, length});
    return Error::success();
  }
  output.data = whole.data;
  output.owner.reset();
  if (buffer.host && buffer.device) {
    int64_t first = std::min(cache.readyRows, sharedRows);
    copies.push_back({buffer.host->view(), buffer.device->view(), buffer.axis,
                      first, length - first});
  }
  return Error::success();
}

Error CachedCall::runInOwnBuffers() {
  for (const ArrayView &input : inputs)
    if (placement.device < 0 && input.buffer)
      placement.device = cuda::getDevice(*input.buffer);
  for (Cache &cache : caches)
    tryToClaim(cache);
  int64_t added = guessAddedRows();
  for (Cache &cache : caches)
    if (!cache.view)
      if (Error error = moveToLargerBuffer(cache, added))
        return error;
  while (true) {
    if (Error error = flushCopies())
      return error;
    Error error = invoke();
    if (!error)
      break;
    if (Error lasting = recoverFrom(std::move(error)))
      return lasting;
  }

  for (Cache &cache : caches)
    if (Error error = publish(cache))
      return error;
  if (Error error = flushCopies())
    return error;
  if (!givesViews)
    return Error::success();
  // A view may go to any stream, and its rows are reused as soon as it ends.
  if (function.usesDevice())
    if (Error error = function.wait(placement))
      return error;
  for (Cache &cache : caches) {
    OwnedArray &output = outputs[cache.spec.cacheOutput];
    int64_t length = output.shape[cache.spec.cacheAxis];
    if (cache.takesTurns)
      cache.view->buffer->keepSpare(
          cache.past.cache->buffer,
          std::min({sharedRows, cache.length, length}));
    cache.view->finish(length);
    output.cache.reset(cache.view.release());
  }
  return Error::success();
}
