//===- Compile.cpp - From a module, or the cache, to an executable --------===//
//
// ## Hits in the compile cache
//
// A module with fewer than 8 ops on tensors and under 1 MiB is not kept. Any
// other is loaded, with the warnings and remarks of its first compile, if these
// are equal:
//
// - The module, with its weights and locations, the entry, and `caches`.
// - The target that `host` stands for, and `--profile`. The number of threads
//   may differ.
// - On a GPU: the chip, `dp4a`, `reorder_sums`, the tuning file's path and
//   text, and with `tune` the device.
// - The build of qops, MLIR and LLVM. `qops-run` and the Python package are two
//   builds.
//
// `qops.compile("model.onnx")` also skips the import if the file's path and
// bytes, the importer, and the versions of `onnx` and NumPy are equal, unless
// the model has external data. `qops-run` leaves the cache alone when it is
// given a flag of MLIR's or LLVM's.
//
// Any number of threads and processes may share a cache. A damaged file is
// never run, and is replaced. The files hold machine code, so the folder and
// the file must belong to the user and be writable by nobody else. Any other
// folder gets a warning and is not used, and a set-user-ID program has no
// cache. A folder that is read-only or full is no error.
//
//===----------------------------------------------------------------------===//

#include "Backends.h"
#include "BuildId.h"
#include "CacheFolder.h"
#include "Image.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "qops/Codegen/Passes.h"
#include "qops/Compiler/Pipelines.h"
#include "qops/Compiler/Tuner.h"
#include "qops/Conversion/Passes.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "qops/Dialect/Transforms/Passes.h"
#include "qops/Runtime/Cpu/ThreadPool.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// A module below both limits is not cached. It compiles quickly, and a program
/// that makes many would flood the cache.
constexpr size_t kMinCachedOps = 8, kMinCachedBytes = 1 << 20;

static Error checkOptions(const CompileOptions &options) {
  std::vector<StringRef> targets = CpuTarget::getNames();
  llvm::append_values(targets, kReferenceTarget, kCudaTarget, kCudaSimTarget);
  if (!llvm::is_contained(targets, options.target))
    return createStringError("unknown target '" + options.target +
                             "', expected one of " + llvm::join(targets, ", "));
  if (!options.isCuda() && (!options.chip.empty() || options.dp4a))
    return createStringError(
        Twine(options.dp4a ? "dp4a" : "a chip") +
        " is only for the targets cuda and cuda-sim, not '" + options.target +
        "'");
  if (!options.isCuda() && !options.getTuningPath().empty())
    return createStringError(
        "tuning is only for the targets cuda and cuda-sim, not '" +
        options.target + "'");
  if (options.threads < 0 || options.threads > kQopsMaxThreads)
    return createStringError("the number of threads is %d, expected 1 to %d",
                             options.threads, kQopsMaxThreads);
  return Error::success();
}

/// Erases every symbol that the function called `entry` does not reach, and
/// marks its caches, if it is to have any.
static LogicalResult keepOnly(StringRef entry, ModuleOp module,
                              bool hasCaches) {
  for (auto symbol : module.getOps<SymbolOpInterface>())
    symbol.setVisibility(symbol.getName() == entry
                             ? SymbolTable::Visibility::Public
                             : SymbolTable::Visibility::Private);
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  passes.addPass(createSymbolDCEPass());
  if (hasCaches)
    passes.addPass(createFindCachesPass());
  else
    unmarkCaches(module.lookupSymbol<func::FuncOp>(entry));
  return passes.run(module);
}

/// Ahead of the pipelines, whose own pass would not protect shared rows.
static LogicalResult lowerCaches(ModuleOp module) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  passes.addPass(createLowerCachesPass({/*shared=*/true}));
  return passes.run(module);
}

/// Whether `op` may be, or become, a float sum in linalg.
static bool mayAddFloats(Operation *op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  bool mayAdd = loops ? loops.getNumReductionLoops() > 0
                      : op->getName().getDialectNamespace() == "tosa";
  return mayAdd && op->getNumResults() == 1 &&
         getElementTypeOrSelf(op->getResult(0)).isF32();
}

/// The reference knows linalg, and neither TOSA nor the kernel dialect. It must
/// also add in integers the dequantized terms that every other target does.
static LogicalResult prepareForReference(ModuleOp module) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  if (module.getContext()->getLoadedDialect("qkernel"))
    passes.addNestedPass<func::FuncOp>(createContractionsToLinalgPass());
  WalkResult search = module.walk([](Operation *op) {
    return mayAddFloats(op) ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (search.wasInterrupted()) {
    passes.addPass(createInlineCallsPass());
    buildQopsFromUpstreamPipeline(passes);
  } else {
    passes.addPass(createLowerTosaPass());
    passes.addPass(createPackSubChannelPass());
  }
  return passes.run(module);
}

Expected<std::unique_ptr<Backend>>
qops::createBackend(const CompileOptions &options) {
  if (Error error = checkOptions(options))
    return error;
  return options.isCuda() ? createCudaBackend(options)
                          : createCpuBackend(options);
}

/// A copy of `source` with only what `entry` reaches.
static Expected<SourceModule> extract(const SourceModule &source,
                                      StringRef entry, bool hasCaches,
                                      Signature &signature) {
  Expected<SourceModule> copy = source.clone();
  if (!copy)
    return copy;
  if (Error error = copy->transform([&](ModuleOp module) {
        if (failed(keepOnly(entry, module, hasCaches)))
          return failure();
        auto found = Signature::of(module.lookupSymbol<func::FuncOp>(entry));
        signature = found.value_or(Signature());
        return LogicalResult(found);
      }))
    return error;
  return copy;
}

namespace {
/// Keeps only a digest of what is written to it.
class DigestStream : public raw_ostream {
public:
  ~DigestStream() override { flush(); }

  std::string finish() {
    flush();
    return llvm::toHex(digest.final());
  }

private:
  void write_impl(const char *bytes, size_t size) override {
    digest.update(StringRef(bytes, size));
    position += size;
  }
  uint64_t current_pos() const override { return position; }

  llvm::BLAKE3 digest;
  uint64_t position = 0;
};

/// The cache entry of one compilation.
class CacheEntry {
public:
  /// An entry that always misses, and stores nothing.
  CacheEntry() = default;

  /// `model` is a digest of the module, or its origin.
  CacheEntry(StringRef model, const Backend &backend,
             const CompileOptions &options)
      : folder(options.useCache ? CacheFolder::open() : nullptr), model(model) {
    setBackend(backend, options);
  }

  void setBackend(const Backend &backend, const CompileOptions &options) {
    if (!folder)
      return;
    llvm::BLAKE3 digest;
    std::string machine =
        backend.describe() + (options.hasCaches ? "" : " no caches");
    for (StringRef part : {StringRef(getBuildId()), StringRef(machine),
                           StringRef(options.entry), StringRef(model)}) {
      digest.update(std::to_string(part.size()) + ":");
      digest.update(part);
    }
    key = llvm::toHex(digest.final(), /*LowerCase=*/true);
  }

  /// Null on a miss. On a hit, prints the remarks of the original compilation.
  std::unique_ptr<Executable> load(const Backend &backend,
                                   bool standsForOrigin) const {
    std::optional<Image> image;
    if (auto file = folder ? folder->read(key) : nullptr)
      image = llvm::expectedToOptional(Image::read(file->getBuffer(), key));
    if (!image)
      return nullptr;
    std::string remarks =
        (standsForOrigin ? image->originRemarks : "") + image->remarks;
    auto executable = llvm::expectedToOptional(backend.link(std::move(*image)));
    if (!executable)
      return nullptr;
    llvm::errs() << remarks;
    return std::move(*executable);
  }

  void store(const Image &image) const {
    if (folder)
      folder->write(key, [&](raw_ostream &os) { image.write(os, key); });
  }

private:
  std::unique_ptr<CacheFolder> folder;
  std::string model, key;
};
} // namespace

static CacheEntry findInCache(const SourceModule &source,
                              const Backend &backend,
                              const CompileOptions &options) {
  size_t numOps = 0;
  source.get().walk([&](Operation *op) {
    numOps += op->getNumOperands() != 0 &&
              llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  });
  if (numOps >= kMinCachedOps && !options.origin.empty())
    return {options.origin, backend, options};
  DigestStream os;
  if (llvm::errorToBool(source.writeBytecode(os)) ||
      (numOps < kMinCachedOps && os.tell() < kMinCachedBytes))
    return {};
  return {options.origin.empty() ? os.finish() : options.origin, backend,
          options};
}

Expected<std::unique_ptr<Executable>>
Executable::compile(const SourceModule &source, const CompileOptions &options,
                    function_ref<void()> onCopied) {
  if (Error error = checkOptions(options))
    return error;
  Expected<func::FuncOp> entry = findEntry(source.get(), options.entry);
  if (!entry)
    return entry.takeError();
  std::unique_ptr<Backend> backend;
  CacheEntry cached;
  if (options.target != kReferenceTarget) {
    if (Error error = createBackend(options).moveInto(backend))
      return error;
    cached = findInCache(source, *backend, options);
    if (auto executable = cached.load(*backend, /*standsForOrigin=*/false))
      return executable;
  }

  Signature signature;
  Expected<SourceModule> copy =
      extract(source, entry->getName(), options.hasCaches, signature);
  if (!copy)
    return copy.takeError();
  std::string sourceRemarks = *source.getRemarks();
  if (onCopied)
    onCopied();
  if (!backend) {
    if (Error error = copy->transform(prepareForReference))
      return error;
    return createInterpreted(std::move(*copy), signature);
  }
  if (options.tune) {
    if (Error error = tuneLayers(*copy, options))
      return error;
    // The new one reads the new choices.
    if (Error error = createBackend(options).moveInto(backend))
      return error;
    cached.setBackend(*backend, options);
  }
  if (signature.countCaches() != 0)
    if (Error error = copy->transform(lowerCaches))
      return error;
  std::shared_ptr<const std::string> remarks = copy->getRemarks();
  Expected<Image> image = backend->compile(std::move(*copy), signature);
  if (!image)
    return image.takeError();
  image->remarks = *remarks;
  if (!options.origin.empty())
    image->originRemarks = options.originRemarks + sourceRemarks;
  cached.store(*image);
  return backend->link(std::move(*image));
}

std::unique_ptr<Executable> Executable::load(const CompileOptions &options) {
  if (options.target == kReferenceTarget)
    return nullptr;
  // Bad options count as a miss; `compile` then reports them.
  auto backend = llvm::expectedToOptional(createBackend(options));
  if (!backend)
    return nullptr;
  return CacheEntry(options.origin, **backend, options)
      .load(**backend, /*standsForOrigin=*/true);
}
