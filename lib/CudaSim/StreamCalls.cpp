//===- StreamCalls.cpp - Streams, events and the order of work ------------===//
//
// ## Streams and capture
//
// Work is done when it is queued, unless `QOPS_CUDA_SIM_LAZY` is set. One
// stream can be captured in a graph. As in CUDA, these fail and invalidate the
// capture:
//
// - `cuCtxSynchronize`, in any capture mode.
// - Waiting for the captured stream or one of its events, or making it wait for
//   work outside the capture.
// - Using the legacy default stream while a blocking stream is captured.
// - Allocating, freeing and waiting, where the capture modes forbid them.
//
// `lib/CudaSim/Functions.def` lists the driver functions.
//
//===----------------------------------------------------------------------===//

#include "System.h"

#include <utility>

using namespace mlir::qops::sim;

Handle System::getStreamId(Handle stream) {
  static thread_local uint64_t threadId = makeHandle();
  if (stream > kPerThreadStream)
    return stream;
  uint64_t legacyId = devices[getCurrentDevice()].defaultStreamId;
  return stream == kPerThreadStream ? threadId << 32 | legacyId : legacyId;
}

System::Stream &System::getStream(Handle stream) {
  Handle id = getStreamId(stream);
  if (stream <= kPerThreadStream)
    streams.try_emplace(id, Stream{getCurrentDevice(), /*isBlocking=*/true,
                                   /*isCreated=*/false,
                                   /*isLegacy=*/stream != kPerThreadStream});
  return find(streams, id, "stream");
}

System::Stream &System::useStream(Handle stream) {
  Stream &state = getStream(stream);
  if (state.isLegacy)
    refuseCaptures(Result::CaptureImplicit, "use of the legacy default stream",
                   [&](const Stream &other) {
                     return other.isBlocking && other.device == state.device;
                   });
  return state;
}

std::shared_ptr<System::Work> System::append(Stream &stream, Task task,
                                             std::shared_ptr<Work> awaited) {
  if (!settings.isLazy) {
    task();
    return nullptr;
  }
  auto work = std::make_shared<Work>(
      Work{stream.device, std::move(task), {stream.last, std::move(awaited)}});
  for (const auto &[id, other] : streams)
    if (other.device == stream.device && stream.isBlocking &&
        other.isBlocking && stream.isLegacy != other.isLegacy)
      work->predecessors.push_back(other.last);
  std::deque<std::shared_ptr<Work>> &queued = devices[stream.device].queued;
  while (!queued.empty() && queued.front()->isDone)
    queued.pop_front();
  queued.push_back(work);
  return stream.last = work;
}

void System::queue(Handle stream, Task task) {
  Stream &state = useStream(stream);
  if (state.device != getCurrentDevice())
    fail(Result::InvalidHandle, "the stream belongs to another context");
  if (state.capture)
    addNode(*state.capture, [this, task = std::move(task)](Handle launchedOn) {
      append(getStream(launchedOn), task);
    });
  else
    append(state, std::move(task));
}

void System::complete(const std::shared_ptr<Work> &work) {
  for (std::vector<std::shared_ptr<Work>> stack = {work}; !stack.empty();) {
    Work *next = stack.back().get();
    if (!next || next->isDone) {
      stack.pop_back();
    } else if (!next->predecessors.empty()) {
      stack.push_back(std::move(next->predecessors.back()));
      next->predecessors.pop_back();
    } else {
      std::optional<Error> &fault = devices[next->device].fault;
      next->isDone = true;
      try {
        if (!fault)
          std::exchange(next->task, nullptr)();
      } catch (const Error &error) {
        fault = error;
      }
    }
  }
  if (work)
    throwFault(work->device);
}

void System::completeStream(Handle stream) {
  Stream &state = useStream(stream);
  refuseCaptures(Result::CaptureUnsupported, "a wait for a captured stream",
                 [&](const Stream &other) { return &other == &state; });
  complete(append(state, [] {}));
}

void System::completeDevice(int device) {
  for (auto &queued = devices[device].queued; !queued.empty();
       queued.pop_front())
    complete(queued.front());
}

void System::cuStreamCreate(Handle *stream, unsigned flags) {
  constexpr unsigned kNonBlocking = 1;
  checkFlags(flags, kNonBlocking);
  dereference(stream) = makeHandle();
  streams[*stream] = {getCurrentDevice(), !(flags & kNonBlocking),
                      /*isCreated=*/true};
}

void System::cuStreamDestroy_v2(Handle stream) {
  find(streams, stream, "stream");
  streams.erase(stream);
}

void System::cuStreamSynchronize(Handle stream) {
  checkCaptureModes("a wait for a stream");
  completeStream(stream);
}

void System::cuStreamQuery(Handle stream) {
  Stream &state = useStream(stream);
  refuseCaptures(Result::CaptureUnsupported, "a query of a captured stream",
                 [&](const Stream &other) { return &other == &state; });
  if (state.last && !state.last->isDone)
    fail(Result::NotReady, "the stream has work to do");
}

void System::cuStreamWaitEvent(Handle stream, Handle event, unsigned flags) {
  checkFlags(flags, 0);
  Stream &state = useStream(stream);
  const Event &awaited = find(events, event, "event");
  std::shared_ptr<Capture> capture = awaited.capture.lock();
  if (capture && !state.capture)
    fail(Result::NotSupported, "a capture of several streams is not simulated");
  if (capture != state.capture)
    refuseCaptures(Result::CaptureIsolation, "a wait for work outside it",
                   [&](const Stream &other) { return &other == &state; });
  if (!capture)
    append(state, [] {}, awaited.work);
}

void System::cuStreamGetCtx(Handle stream, Handle *context) {
  dereference(context) = devices[getStream(stream).device].context;
}

void System::cuStreamGetId(Handle stream, uint64_t *id) {
  getStream(stream);
  dereference(id) = getStreamId(stream);
}

void System::cuEventCreate(Handle *event, unsigned flags) {
  constexpr unsigned kBlockingSync = 1, kDisableTiming = 2;
  checkFlags(flags, kBlockingSync | kDisableTiming);
  dereference(event) = makeHandle();
  events[*event] = {getCurrentDevice(), !(flags & kDisableTiming)};
}

void System::cuEventDestroy_v2(Handle event) {
  find(events, event, "event");
  events.erase(event);
}

void System::cuEventRecord(Handle event, Handle stream) {
  cuEventRecordWithFlags(event, stream, 0);
}

void System::cuEventRecordWithFlags(Handle event, Handle stream,
                                    unsigned flags) {
  constexpr unsigned kExternal = 1;
  Event &state = find(events, event, "event");
  Stream &recorded = useStream(stream);
  checkFlags(flags, recorded.capture ? kExternal : 0);
  if (state.device != recorded.device)
    fail(Result::InvalidHandle, "the event and the stream are of two contexts");
  if (flags & kExternal)
    return addNode(*recorded.capture, [this, event](Handle launchedOn) {
      cuEventRecord(event, launchedOn);
    });
  state.capture = recorded.capture;
  if (recorded.capture)
    return;
  state.work = append(recorded, [this, event] {
    if (auto live = events.find(event); live != events.end())
      live->second.time = std::chrono::steady_clock::now();
  });
}

System::Event &System::getEventToWaitFor(Handle event) {
  Event &state = find(events, event, "event");
  checkCaptureModes("a wait for an event, or a query,");
  if (std::shared_ptr<Capture> capture = state.capture.lock())
    refuseCaptures(
        Result::CapturedEvent, "a wait for one of its events",
        [&](const Stream &other) { return other.capture == capture; });
  return state;
}

void System::cuEventSynchronize(Handle event) {
  complete(getEventToWaitFor(event).work);
}

void System::cuEventQuery(Handle event) {
  const Event &state = getEventToWaitFor(event);
  if (state.work && !state.work->isDone)
    fail(Result::NotReady, "the event has not been reached");
}

void System::cuEventElapsedTime(float *milliseconds, Handle start, Handle end) {
  auto getTime = [&](Handle event) {
    cuEventQuery(event);
    const Event &state = events.at(event);
    if (!state.isTimed || !state.time)
      fail(Result::InvalidHandle, "the event has recorded no time");
    return *state.time;
  };
  dereference(milliseconds) =
      std::chrono::duration<float, std::milli>(getTime(end) - getTime(start))
          .count();
}
