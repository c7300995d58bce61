//===- Tuner.cpp - Letting a GPU choose its schedules ---------------------===//
//
// The tuner only writes the tuning file. The compilation that follows reads it,
// as one on a machine with no GPU would.
//
//===----------------------------------------------------------------------===//

#include "qops/Compiler/Tuner.h"

#include "Codegen/GPU/TuningFile.h"
#include "Compiler/Jit/CudaCompiled.h"
#include "Compiler/Pipelines/PipelineExtras.h"
#include "Race.h"
#include "mlir/Pass/PassManager.h"
#include "qops/Compiler/StopRequest.h"
#include "qops/Dialect/IR/AttributeNames.h"
#include "qops/Dialect/IR/Locations.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

constexpr size_t kMostCandidates = 8;
/// How many tiles of one instruction are tried before any is tried twice.
constexpr size_t kMostTiles = 6;
/// A smaller gain over the cost model's choice may be noise.
constexpr double kLeastGain = 1.02;
/// Limits `?` sizes, since every candidate holds some results on the device.
/// The simulator would take hours for as many.
constexpr int64_t kMostResults = 1 << 25, kMostSimulatedResults = 1 << 13;

/// The model's best few would differ only in their stages, so other tiles and
/// instructions go first.
static SmallVector<RankedSchedule>
pickCandidates(ArrayRef<RankedSchedule> ranked) {
  SmallVector<RankedSchedule> picked, others;
  // Rows, columns, and whether `k` is split.
  using Tile = std::tuple<int64_t, int64_t, bool>;
  DenseMap<StringRef, std::set<Tile>> tiles;
  for (const RankedSchedule &candidate : ranked) {
    StringRef instruction;
    Tile tile;
    if (auto mma = dyn_cast<qkernel::MmaAttr>(candidate.schedule)) {
      instruction = mma.getInstruction();
      tile = {mma.getRows(), mma.getColumns(), mma.getSplits() > 1};
    } else if (auto simt = dyn_cast<qkernel::SimtAttr>(candidate.schedule)) {
      tile = {simt.getRows(), simt.getColumns(), false};
    }
    std::set<Tile> &known = tiles[instruction];
    bool isNew = known.size() < kMostTiles && known.insert(tile).second;
    (isNew ? picked : others).push_back(candidate);
  }
  picked.append(others);
  picked.truncate(std::min(picked.size(), kMostCandidates));
  return picked;
}

/// The layers whose schedules are left to us.
static std::vector<GpuLayer> findLayers(ModuleOp module,
                                        const GpuLayer::Options &options) {
  std::vector<GpuLayer> layers;
  for (auto function : module.getOps<func::FuncOp>()) {
    LoadTimeAnalysis loadTime(function);
    bool hasRequest = function->hasAttr(kGpuScheduleAttrName);
    function.walk([&](qkernel::ContractOp op) {
      if (op.getSchedule() || (hasRequest && op.getNumber()))
        return;
      if (auto layer = GpuLayer::match(op, options, loadTime))
        layers.push_back(std::move(*layer));
    });
  }
  return layers;
}

namespace {
class Tuner {
public:
  Tuner(const CompileOptions &options, std::string deviceName, TuningFile file)
      : options(options), deviceName(std::move(deviceName)),
        file(std::move(file)) {}

  Error tune(ArrayRef<GpuLayer> layers);

private:
  using Visit = function_ref<Error(const GpuLayer &, const RowRange &,
                                   ArrayRef<RankedSchedule>)>;

  const RankedSchedule *findChoice(const GpuLayer &layer, StringRef key,
                                   ArrayRef<RankedSchedule> ranked) const;
  Error forEachUntuned(ArrayRef<GpuLayer> layers, Visit visit);
  Error time(const GpuLayer &layer, const RowRange &range,
             ArrayRef<RankedSchedule> ranked);
  bool isSimulated() const {
    return StringRef(deviceName).starts_with(kSimulatorName);
  }

  const CompileOptions &options;
  const std::string deviceName;
  TuningFile file;
  std::optional<Racetrack> track;
  size_t numTimed = 0, numChanged = 0;
};
} // namespace

/// Null if the layer is to be timed.
const RankedSchedule *Tuner::findChoice(const GpuLayer &layer, StringRef key,
                                        ArrayRef<RankedSchedule> ranked) const {
  const TuningFile::Choice *choice = file.find(options.chip, key);
  // The simulator's times say nothing of a GPU's.
  if (!choice || (!isSimulated() && choice->isSimulated()))
    return nullptr;
  return findByName(layer.getGemm(), ranked, choice->schedule);
}

/// Visits equal layers once. A range's candidates depend on the choice for the
/// one before, which `visit` may make.
Error Tuner::forEachUntuned(ArrayRef<GpuLayer> layers, Visit visit) {
  llvm::StringSet<> seen;
  for (const GpuLayer &layer : layers) {
    qkernel::ScheduleAttr larger;
    for (const RowRange &range : layer.getRanges()) {
      std::string key = layer.describe(range);
      if (!seen.insert(key).second)
        break;
      SmallVector<RankedSchedule> ranked = layer.rankForTuning(range, larger);
      if (!findChoice(layer, key, ranked))
        if (Error error = visit(layer, range, ranked))
          return error;
      const RankedSchedule *choice = findChoice(layer, key, ranked);
      larger = (choice ? *choice : ranked.front()).schedule;
    }
  }
  return Error::success();
}

Error Tuner::time(const GpuLayer &layer, const RowRange &range,
                  ArrayRef<RankedSchedule> ranked) {
  const Gemm &g = layer.getGemm();
  std::string place = getLocationPrefix(g.op->getLoc());
  Expected<LoneLayer> lone = LoneLayer::extract(
      layer, range, isSimulated() ? kMostSimulatedResults : kMostResults);
  if (!lone) {
    llvm::errs() << place << "remark: this layer is not tuned, since "
                 << toString(lone.takeError()) << '\n';
    return Error::success();
  }
  SmallVector<RankedSchedule> candidates = pickCandidates(ranked);
  Expected<SmallVector<RaceResult>> results = track->race(
      *lone, llvm::map_to_vector(candidates, [](const RankedSchedule &each) {
        return each.schedule;
      }));
  if (!results)
    return createStringError(
        place + "cannot tune this layer: " + toString(results.takeError()));

  double untuned = results->front().microseconds, limit = untuned / kLeastGain;
  size_t best = 0;
  for (auto [index, result] : llvm::enumerate(*results)) {
    if (!result.refusal.empty()) {
      llvm::errs() << place << "warning: tuning refuses "
                   << candidates[index].getName(g) << ": " << result.refusal
                   << '\n';
    } else if (result.microseconds < limit) {
      limit = result.microseconds;
      best = index;
    }
  }
  ++numTimed;
  numChanged += best != 0;
  TuningFile::Choice choice{
      options.chip, layer.describe(range), candidates[best].getName(g),
      llvm::formatv("{0:f1} us, untuned {1:f1} us, on {2}",
                    (*results)[best].microseconds, untuned, deviceName)};
  return TuningFile::update(file.getPath(), choice).moveInto(file);
}

Error Tuner::tune(ArrayRef<GpuLayer> layers) {
  size_t number = 0, total = 0;
  llvm::cantFail(forEachUntuned(layers, [&](const auto &...) {
    ++total;
    return Error::success();
  }));
  // A file that cannot be written shows before any time is spent.
  if (total != 0 || !llvm::sys::fs::exists(file.getPath()))
    if (Error error = TuningFile::update(file.getPath(), {}).moveInto(file))
      return error;
  if (total == 0)
    return Error::success();

  track.emplace(options);
  if (Error error = forEachUntuned(
          layers, [&](const GpuLayer &layer, const RowRange &range,
                      ArrayRef<RankedSchedule> ranked) {
            total = std::max(total, ++number);
            llvm::errs() << llvm::formatv("tuning {0} of {1}: {2}\n", number,
                                          total, layer.describe(range));
            return time(layer, range, ranked);
          }))
    return error;
  llvm::errs() << llvm::formatv(
      "tuned {0} on {1}, and {2} changed; the choices are in {3}\n", numTimed,
      deviceName, numChanged, file.getPath());
  if (isSimulated())
    llvm::errs() << "those are the simulator's times, so a GPU will tune "
                    "these layers again\n";
  return Error::success();
}

/// Runs the pipeline until it would choose schedules.
static LogicalResult formContractions(ModuleOp module,
                                      const CompileOptions &options) {
  CudaPipelineOptions pipeline;
  pipeline.chip = options.chip;
  pipeline.dp4a = options.dp4a;
  pipeline.reorderSums = options.reorderSums;
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  buildGpuContractionsPipeline(passes, pipeline);
  passes.addInstrumentation(std::make_unique<StopBetweenPasses>());
  // The compilation that follows will print the warnings and remarks.
  ScopedDiagnosticHandler quiet(module.getContext(), [](Diagnostic &said) {
    return success(said.getSeverity() != DiagnosticSeverity::Error);
  });
  return passes.run(module);
}

Error qops::tuneLayers(const SourceModule &source, CompileOptions options) {
  Expected<CudaChip> chip = chooseChip(options);
  if (!chip)
    return chip.takeError();
  options.chip = chip->name.str();
  Expected<std::string> deviceName = getDeviceName(options);
  if (!deviceName)
    return deviceName.takeError();
  Expected<TuningFile> file =
      TuningFile::read(options.getTuningPath(), /*mayBeMissing=*/true);
  if (!file)
    return file.takeError();
  Expected<SourceModule> copy = source.clone();
  if (!copy)
    return copy.takeError();
  if (Error error = copy->transform(
          [&](ModuleOp module) { return formContractions(module, options); }))
    return error;
  return Tuner(options, *deviceName, std::move(*file))
      .tune(
          findLayers(copy->get(), {*chip, options.dp4a, options.reorderSums}));
}
