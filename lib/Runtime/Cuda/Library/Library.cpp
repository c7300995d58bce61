//===- Library.cpp - What a shared library's functions call ---------------===//

#include "qops/Runtime/Cuda/Library.h"

#include "Placement.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <utility>

using namespace mlir::qops::cuda;

static Module loadedModule(qopsLibraryModule);

namespace {
struct LibraryCall : Call {
  LibraryCall(void *stream, Failure &failure)
      : Call(loadedModule, stream, kCurrentDevice, failure) {
    // Registered after the driver's own handlers, this runs while the driver
    // still works, which a destructor would not. `dlclose` runs it too.
    static std::atomic_flag isRegistered = ATOMIC_FLAG_INIT;
    if (!isRegistered.test_and_set())
      std::atexit([] { loadedModule.unload(); });
  }
};
} // namespace

/// Calls `body(frame, words, failure)` with the words that follow the inputs.
/// The body may take ownership of the frame, by setting it to null.
template <typename Body>
static const char *enter(const FunctionDescription &function, const Word *words,
                         Body body) {
  Failure failure;
  if (Frame *frame = Frame::create(function, words, failure)) {
    body(frame, words, failure);
    Frame::destroy(frame);
  }
  return failure ? qopsFormatError("%s", failure.getMessage()) : nullptr;
}

static bool checkDestinations(const Frame &frame, Call &call) {
  return std::all_of(
      frame.outputs.begin(), frame.outputs.end(), [&](const Value &output) {
        return output.array.isScalar ||
               call.checkPointer(output.destination, output.bytes, "output",
                                 output.array.position);
      });
}

static void run(Frame *frame, const Word *words, Failure &failure) {
  for (Value &output : frame->outputs) {
    output.destination = words++->pointer;
    if (output.array.isScalar && !output.destination)
      failure.report("output %" PRId64 " is null", output.array.position);
  }
  if (!frame->checkCaches(failure))
    return;
  // If the dry run fails, the real run reports why: a check on the device may
  // fail even earlier.
  bool knowsShapes = !frame->function.readsDevice && runDry(*frame) == 0 &&
                     frame->measureOutputs(failure);
  (void)qopsTakeCheckValues();
  if (failure)
    return;
  if (knowsShapes)
    placeOutputs(*frame);

  LibraryCall call(words->pointer, failure);
  if ((knowsShapes && !checkDestinations(*frame, call)) ||
      !runPlaced(*frame, call) || !frame->measureOutputs(failure) ||
      (!knowsShapes && !checkDestinations(*frame, call)))
    return;
  for (const Value &output : frame->outputs) {
    if (output.array.isScalar)
      std::memcpy(output.destination, output.slot.words, output.bytes);
    else if (output.getData() != output.destination)
      call.copy(output.destination, output.getData(), output.bytes);
  }
}

static void getShapes(Frame *frame, const Word *words, Failure &failure) {
  auto hasShape = [](const Value &output) { return output.array.rank != 0; };
  const Values &outputs = frame->outputs;
  if (frame->function.readsDevice) {
    void *stream =
        words[std::count_if(outputs.begin(), outputs.end(), hasShape)].pointer;
    if (!frame->checkCaches(failure))
      return;
    LibraryCall call(stream, failure);
    runPlaced(*frame, call);
  } else {
    int32_t status = runDry(*frame);
    reportStatus(failure, status, qopsLibraryModule.messages,
                 qopsTakeCheckValues());
  }
  if (failure || !frame->measureOutputs(failure))
    return;
  for (const Value &output : outputs)
    if (void *shape = hasShape(output) ? words++->pointer : nullptr)
      std::copy_n(output.slot.getSizes(), output.array.rank,
                  static_cast<int64_t *>(shape));
}

static void prepare(Frame *&frame, const Word *words, Failure &failure) {
  auto **handle = static_cast<void **>(words[0].pointer);
  if (!handle) {
    failure.report("the place for the prepared inputs is null");
    return;
  }
  {
    LibraryCall call(words[1].pointer, failure);
    if (runPlaced(*frame, call) && frame->measureOutputs(failure))
      for (Value &output : frame->outputs)
        output.buffer = call.keep(output.slot.getAllocated());
    // The caller may then free the inputs at once.
    call.wait();
  }
  if (!failure)
    *handle = std::exchange(frame, nullptr);
}

const char *qopsLibraryRun(const FunctionDescription &function,
                           const Word *words) {
  return enter(function, words, run);
}

const char *qopsLibraryGetShapes(const FunctionDescription &function,
                                 const Word *words) {
  return enter(function, words, getShapes);
}

const char *qopsLibraryPrepare(const FunctionDescription &function,
                               const Word *words) {
  return enter(function, words, prepare);
}

void qopsLibraryRelease(void *prepared) {
  Frame::destroy(static_cast<Frame *>(prepared));
}
