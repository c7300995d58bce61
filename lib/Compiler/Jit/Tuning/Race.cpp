//===- Race.cpp - Timing the schedules of one layer -----------------------===//

#include "Race.h"

#include "Compiler/Jit/CudaCompiled.h"
#include "Compiler/Native/Threads.h"
#include "qops/Compiler/StopRequest.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

#include <chrono>

using namespace mlir;
using namespace mlir::qops;
using namespace std::chrono_literals;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// A graph repeats a call until it takes about this long, since events resolve
/// only half a microsecond.
constexpr double kGraphMicroseconds = 200;
constexpr double kMostRepeats = 32;
/// A longer call is its own warm-up.
constexpr double kLongMicroseconds = 2000;
/// The schedules take turns, so that they meet the same clocks. Those are low
/// after compiling, and rise within this time.
constexpr auto kRaceTime = 100ms;
constexpr int kLeastRounds = 3;
/// A call that takes this long is not disturbed by much, and is timed once.
constexpr double kSteadyMicroseconds = 100'000;

namespace {
/// The layer, with one of the schedules.
struct Runner {
  bool isRunning() const { return result.refusal.empty(); }
  void refuseOn(Error error) {
    if (error)
      result.refusal = toString(std::move(error));
  }

  std::unique_ptr<Executable> executable;
  Prepared prepared;
  /// Held, or the next runner could get this memory with the right bits in it.
  SmallVector<OwnedArray, 1> outputs;
  cuda::Stopwatch::Graph *graph = nullptr;
  RaceResult result;
};

class Race {
public:
  Race(const CompileOptions &options, cuda::Stopwatch &stopwatch,
       const cuda::Failure &failure, size_t numRunners)
      : options(options), stopwatch(stopwatch), failure(failure),
        placement{options.device, stopwatch.getStream(),
                  /*outputsOnDevice=*/true},
        runners(numRunners) {}
  Race(const Race &) = delete;
  Race &operator=(const Race &) = delete;
  ~Race() {
    for (Runner &runner : runners)
      stopwatch.destroy(runner.graph);
  }

  Error compile(LoneLayer &layer, ArrayRef<qkernel::ScheduleAttr> schedules);
  Error upload(ArrayRef<ArrayView> inputs);
  Error compareResults();
  Error time();
  Error blame(Error error, ArrayRef<qkernel::ScheduleAttr> schedules) const;

  SmallVector<RaceResult> getResults() const {
    return llvm::map_to_vector(runners,
                               [](const Runner &each) { return each.result; });
  }

private:
  /// The first runner is the measure of the others.
  Error checkFirst() const {
    if (Error error = checkStopRequest())
      return error;
    const Runner &first = runners.front();
    return first.isRunning() ? toError(failure)
                             : createStringError(Twine(first.result.refusal));
  }
  Expected<uint64_t> runForDigest(Runner &runner);
  void capture(Runner &runner, int repeats);

  const CompileOptions &options;
  cuda::Stopwatch &stopwatch;
  const cuda::Failure &failure;
  const Placement placement;
  std::vector<Runner> runners;
  SmallVector<OwnedArray> resident;
  SmallVector<ArrayView> constants, varying;
};
} // namespace

/// Compiling, ours and the driver's, takes far longer than the race.
Error Race::compile(LoneLayer &layer,
                    ArrayRef<qkernel::ScheduleAttr> schedules) {
  std::vector<SourceModule> sources;
  for (qkernel::ScheduleAttr schedule : schedules) {
    Expected<SourceModule> source = layer.withSchedule(schedule);
    if (!source)
      return source.takeError();
    sources.push_back(std::move(*source));
  }
  runOnThreads(runners.size(), [&](size_t index) {
    Runner &runner = runners[index];
    runner.refuseOn(Executable::compile(sources[index], options)
                        .moveInto(runner.executable));
    // Any call loads the kernels. The stream may be of a context that only
    // the calling thread has made current.
    if (runner.isRunning())
      runner.refuseOn(runner.executable->wait({options.device}));
  });
  return checkFirst();
}

Error Race::upload(ArrayRef<ArrayView> inputs) {
  const Executable &first = *runners.front().executable;
  // The views refer to the copies' shapes.
  resident.reserve(inputs.size());
  for (auto [spec, input] :
       llvm::zip_equal(first.getSignature().inputs, inputs)) {
    if (!spec.isScalar)
      if (Error error =
              first.upload(input, placement).moveInto(resident.emplace_back()))
        return error;
    (spec.isConstant ? constants : varying)
        .push_back(spec.isScalar ? input : resident.back().view());
  }
  return Error::success();
}

Expected<uint64_t> Race::runForDigest(Runner &runner) {
  if (Error error = runner.executable->prepare(constants, placement)
                        .moveInto(runner.prepared))
    return error;
  if (Error error = runner.executable->run(runner.prepared, varying,
                                           runner.outputs, placement))
    return error;
  ArrayView output = runner.outputs.front().view();
  std::vector<uint8_t> bytes(output.getNumBytes());
  cuda::Failure own;
  if (!cuda::download(*output.buffer, output.data, bytes.data(), bytes.size(),
                      own))
    return toError(own);
  return llvm::xxh3_64bits(bytes);
}

Error Race::compareResults() {
  uint64_t expected = 0;
  for (Runner &runner : runners) {
    uint64_t digest = 0;
    if (runner.isRunning())
      runner.refuseOn(runForDigest(runner).moveInto(digest));
    if (&runner == &runners.front())
      expected = digest;
    else if (runner.isRunning() && digest != expected)
      runner.result.refusal = "its bits differ from those of the untuned "
                              "schedule, which is a fault of qops";
    if (Error error = checkFirst())
      return error;
  }
  return Error::success();
}

void Race::capture(Runner &runner, int repeats) {
  stopwatch.destroy(std::exchange(runner.graph, nullptr));
  stopwatch.beginCapture();
  runner.refuseOn(queueCalls(*runner.executable, runner.prepared, varying,
                             placement, repeats));
  runner.graph = stopwatch.endCapture();
}

Error Race::time() {
  Runner &first = runners.front();
  capture(first, /*repeats=*/1);
  if (Error error = checkFirst())
    return error;
  double once = stopwatch.time(first.graph, /*warmUp=*/false);
  bool isLong = once > kLongMicroseconds;
  // The first launch of a graph also uploads it.
  if (!isLong)
    once = stopwatch.time(first.graph, /*warmUp=*/true);
  int repeats = static_cast<int>(
      std::clamp(kGraphMicroseconds / std::max(once, 1.0), 1.0, kMostRepeats));
  for (Runner &runner : runners)
    if (runner.isRunning())
      capture(runner, repeats);

  int leastRounds = once > kSteadyMicroseconds ? 1 : kLeastRounds;
  auto end = std::chrono::steady_clock::now() + kRaceTime;
  for (int round = 0;
       round < leastRounds || std::chrono::steady_clock::now() < end; ++round)
    for (Runner &runner : runners) {
      if (Error error = checkFirst())
        return error;
      if (runner.isRunning())
        runner.result.microseconds =
            std::min(runner.result.microseconds,
                     stopwatch.time(runner.graph, !isLong) / repeats);
    }
  return checkFirst();
}

/// A kernel's fault loses the context, and so fails all that follows it.
Error Race::blame(Error error,
                  ArrayRef<qkernel::ScheduleAttr> schedules) const {
  for (auto [runner, schedule] :
       llvm::drop_begin(llvm::zip_equal(runners, schedules)))
    if (!runner.isRunning() && !llvm::errorToBool(checkStopRequest()))
      return createStringError(llvm::formatv("{0}, after {1} had failed: {2}",
                                             toString(std::move(error)),
                                             schedule, runner.result.refusal));
  return error;
}

Racetrack::Racetrack(const CompileOptions &tuned)
    : stopwatch(getCudaDriver(tuned.target), tuned.device, failure) {
  options.target = tuned.target;
  options.chip = tuned.chip;
  options.device = tuned.device;
  options.useCache = false;
}

Expected<SmallVector<RaceResult>>
Racetrack::race(LoneLayer &layer, ArrayRef<qkernel::ScheduleAttr> schedules) {
  if (failure)
    return toError(failure);
  Race race(options, stopwatch, failure, schedules.size());
  if (Error error = race.compile(layer, schedules))
    return error;
  if (Error error = race.upload(layer.getInputs()))
    return error;
  if (Error error = race.compareResults())
    return error;
  if (Error error = race.time())
    return race.blame(std::move(error), schedules);
  return race.getResults();
}
