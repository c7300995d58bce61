//===- Lowering.cpp - Running a pipeline down to the LLVM dialect ---------===//

#include "Lowering.h"

#include "Compilable.h"
#include "Compiler/Source/Blobs.h"
#include "Progress.h"
#include "Threads.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "qops/Codegen/GPU/Passes.h"
#include "qops/Compiler/StopRequest.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::qops;

/// A model has fewer ops than this until its layers become loops. From then on,
/// verifying it after every pass would take longer than the passes do.
constexpr size_t kMostOpsToVerify = 8000;

/// Below this, threads would cost a module more than they save.
constexpr size_t kLeastOpsForThreads = 32;

static size_t countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

/// Threads would shuffle what a tool's `--mlir-print-ir-*` flags print, and a
/// crash reproducer would copy functions while they change.
static bool isWatchingPasses() {
  return llvm::any_of(llvm::cl::getRegisteredOptions(), [](const auto &option) {
    StringRef name = option.second->ArgStr;
    return (name.starts_with("mlir-print-ir") ||
            name.starts_with("mlir-pass-pipeline")) &&
           option.second->getNumOccurrences() != 0;
  });
}

namespace {
/// Counts the passes of a pipeline's outermost level, and verifies the module
/// after each while that is cheap.
class PassWatcher : public PassInstrumentation {
public:
  explicit PassWatcher(size_t numPasses) : numPasses(numPasses) {}

  void runBeforePass(Pass *, Operation *op) override {
    // Neighbouring passes on functions are merged, and some passes run others,
    // so the total is an estimate.
    if (!op->getParentOp())
      progress.show(std::min(++number, numPasses), numPasses);
  }

  void runAfterPass(Pass *pass, Operation *op) override {
    if (op->getParentOp())
      return;
    isSmall = isSmall && countOps(op) <= kMostOpsToVerify;
    if (isSmall && failed(verify(op)))
      signalPassFailure(pass);
  }

private:
  const size_t numPasses;
  Progress progress{"lowering"};
  size_t number = 0;
  bool isSmall = true;
};

/// Frees the weights that a pass has replaced.
class BlobReleaser : public PassInstrumentation {
public:
  void runBeforePass(Pass *, Operation *) override { ++depth; }

  void runAfterPass(Pass *pass, Operation *op) override {
    // A pass that runs others may have taken ops out of the module meanwhile.
    if (--depth != 0)
      return;
    // The search takes time, and a pass that makes no weights replaces none.
    size_t count = getBlobEntries(op->getContext()).size();
    if (std::exchange(numBlobs, count) != count)
      releaseUnusedBlobs(cast<ModuleOp>(op));
  }

private:
  size_t numBlobs = 0;
  int depth = 0;
};
} // namespace

/// Only the text of a pipeline shows the passes that another pass runs.
static size_t countPasses(const OpPassManager &passes) {
  std::string text;
  llvm::raw_string_ostream os(text);
  passes.printAsTextualPipeline(os);
  return llvm::count(text, ',') + 1;
}

LogicalResult
qops::lowerToLLVM(ModuleOp module,
                  function_ref<void(OpPassManager &)> buildPipeline,
                  StringRef device) {
  auto passes = PassManager::on<ModuleOp>(module.getContext());
  // These do nothing unless a tool has registered MLIR's debugging flags.
  (void)applyPassManagerCLOptions(passes);
  applyDefaultTimingPassManagerCLOptions(passes);
  buildPipeline(passes);
  passes.enableVerifier(false);
  passes.addInstrumentation(std::make_unique<PassWatcher>(countPasses(passes)));
  passes.addInstrumentation(std::make_unique<BlobReleaser>());
  passes.addInstrumentation(std::make_unique<StopBetweenPasses>());
  std::optional<ContextThreads> threads;
  if (countOps(module) >= kLeastOpsForThreads && !isWatchingPasses())
    threads.emplace(module.getContext());
  if (failed(checkCompilable(module)) || failed(passes.run(module)) ||
      failed(verify(module)))
    return failure();
  WalkResult leftover =
      module.getBody()->walk([&](Operation *op) -> WalkResult {
        bool isOnDevice = op->getName().getStringRef() == "gpu.module" ||
                          op->getName().getDialectNamespace() == "nvvm";
        // A `to_tensor` only feeds a foreign op, which is the one to name.
        if (isOnDevice
                ? module->hasAttr(kKernelsAttrName)
                : (isa<bufferization::ToTensorOp>(op) && !op->use_empty()) ||
                      llvm::is_contained({"llvm", "builtin"},
                                         op->getName().getDialectNamespace()))
          return WalkResult::advance();
        return op->emitOpError("cannot be compiled for ") << device;
      });
  return failure(leftover.wasInterrupted());
}

std::vector<std::string> qops::getStrings(ModuleOp module, StringRef name) {
  std::vector<std::string> strings;
  if (auto array = module->getAttrOfType<ArrayAttr>(name))
    for (StringRef string : array.getAsValueRange<StringAttr>())
      strings.push_back(string.str());
  return strings;
}
