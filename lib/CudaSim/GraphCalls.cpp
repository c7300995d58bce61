//===- GraphCalls.cpp - Capturing a stream, and launching the graph -------===//

#include "System.h"

using namespace mlir::qops::sim;

System::CaptureMode &System::getThreadCaptureMode() {
  static thread_local CaptureMode mode = Global;
  return mode;
}

void System::refuseCaptures(
    Result result, const char *what,
    const std::function<bool(const Stream &)> &conflicts) {
  bool anyConflicts = false;
  for (const auto &[id, stream] : streams)
    if (stream.capture && conflicts(stream))
      anyConflicts = stream.capture->isInvalidated = true;
  if (anyConflicts)
    fail(result, what, " has invalidated a capture");
}

void System::checkCaptureModes(const char *what) {
  CaptureMode mode = getThreadCaptureMode();
  if (mode == Relaxed)
    return;
  refuseCaptures(Result::CaptureUnsupported, what, [&](const Stream &stream) {
    return stream.capture->thread == std::this_thread::get_id()
               ? stream.capture->mode != Relaxed
               : stream.capture->mode == Global && mode == Global;
  });
}

void System::addNode(Capture &capture, std::function<void(Handle)> node) {
  if (capture.isInvalidated)
    fail(Result::CaptureInvalidated, "the capture has been invalidated");
  capture.graph.nodes.push_back(std::move(node));
}

static void checkCaptureMode(int mode) {
  if (unsigned(mode) > /*RELAXED*/ 2)
    fail(Result::InvalidValue, "the capture mode ", mode, " is invalid");
}

void System::cuThreadExchangeStreamCaptureMode(int *mode) {
  checkCaptureMode(dereference(mode));
  int previous = getThreadCaptureMode();
  getThreadCaptureMode() = CaptureMode(*mode);
  *mode = previous;
}

void System::cuStreamIsCapturing(Handle stream, int *status) {
  const Stream &state = getStream(stream);
  for (const auto &[id, other] : streams)
    if (state.isLegacy && other.capture && other.isBlocking &&
        other.device == state.device)
      fail(Result::CaptureImplicit, "the legacy default stream cannot be used "
                                    "while a blocking stream is captured");
  dereference(status) = !state.capture                 ? /*NONE*/ 0
                        : state.capture->isInvalidated ? /*INVALIDATED*/ 2
                                                       : /*ACTIVE*/ 1;
}

void System::cuStreamBeginCapture_v2(Handle stream, int mode) {
  checkCaptureMode(mode);
  Stream &state = getStream(stream);
  if (state.isLegacy)
    fail(Result::CaptureUnsupported,
         "the legacy default stream cannot be captured");
  if (state.capture)
    fail(Result::IllegalState, "the stream is being captured already");
  state.capture = std::make_shared<Capture>(Capture{
      CaptureMode(mode), std::this_thread::get_id(), {state.device, {}}});
}

void System::cuStreamEndCapture(Handle stream, Handle *graph) {
  dereference(graph) = 0;
  std::shared_ptr<Capture> capture = std::move(getStream(stream).capture);
  if (!capture)
    fail(Result::IllegalState, "the stream is not being captured");
  if (capture->isInvalidated)
    fail(Result::CaptureInvalidated, "the capture has been invalidated");
  *graph = makeHandle();
  graphs[*graph] = std::move(capture->graph);
}

void System::cuGraphInstantiateWithFlags(Handle *executable, Handle graph,
                                         uint64_t flags) {
  checkFlags(flags, 0);
  Graph copy = find(graphs, graph, "graph");
  dereference(executable) = makeHandle();
  graphs[*executable] = std::move(copy);
}

void System::cuGraphLaunch(Handle executable, Handle stream) {
  if (useStream(stream).capture)
    fail(Result::NotSupported, "a graph within a graph is not simulated");
  for (const auto &node : find(graphs, executable, "graph").nodes)
    node(stream);
}

void System::cuGraphDestroy(Handle graph) {
  find(graphs, graph, "graph");
  graphs.erase(graph);
}

void System::cuGraphExecDestroy(Handle executable) {
  cuGraphDestroy(executable);
}
