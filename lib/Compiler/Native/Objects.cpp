//===- Objects.cpp - Compiling kernels on several threads -----------------===//
//
// A kernel is reached only through the thread pool, so LLVM can carry nothing
// between it and its caller, and nothing is lost by compiling them apart.
//
//===----------------------------------------------------------------------===//

#include "Objects.h"

#include "Progress.h"
#include "Threads.h"
#include "qops/Compiler/StopRequest.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/SplitModule.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Error;
using llvm::Expected;

/// Each part sets LLVM up anew, and declares every symbol.
constexpr size_t kLeastKernelsPerPart = 2, kMostParts = 16;

/// Lets other objects refer to the bodies of parallel loops, and counts them.
static size_t exportKernels(llvm::Module &module) {
  llvm::Function *parallelFor = module.getFunction("qopsParallelFor");
  if (!parallelFor)
    return 0;
  size_t count = 0;
  for (llvm::User *user : parallelFor->users()) {
    auto *call = dyn_cast<llvm::CallInst>(user);
    auto *body = call ? dyn_cast<llvm::Function>(call->getOperand(0)) : nullptr;
    if (!body || !body->hasLocalLinkage())
      continue;
    body->setLinkage(llvm::GlobalValue::ExternalLinkage);
    // The objects may be mapped far apart.
    body->setDSOLocal(false);
    ++count;
  }
  return count;
}

static Expected<std::string> emitObject(NativeModule &native) {
  native.optimize();
  return native.emit(llvm::CodeGenFileType::ObjectFile);
}

/// In a context of its own, since threads cannot share one.
static Expected<std::string> emitPart(StringRef bitcode,
                                      const CpuTarget &target) {
  if (Error error = checkStopRequest())
    return error;
  Expected<NativeModule> part = NativeModule::create(target);
  if (!part)
    return part.takeError();
  if (Error error = llvm::parseBitcodeFile({bitcode, "qops"}, *part->context)
                        .moveInto(part->ir))
    return error;
  return emitObject(*part);
}

Expected<std::vector<std::string>> qops::emitObjects(NativeModule &native) {
  Progress progress("generating code");
  size_t numParts =
      std::min(exportKernels(*native.ir) / kLeastKernelsPerPart, kMostParts);
  std::vector<std::string> parts;
  if (numParts <= 1) {
    if (Error error = emitObject(native).moveInto(parts.emplace_back()))
      return error;
    return parts;
  }

  llvm::SplitModule(
      *native.ir, numParts,
      [&](std::unique_ptr<llvm::Module> part) {
        llvm::raw_string_ostream os(parts.emplace_back());
        llvm::WriteBitcodeToFile(*part, os);
      },
      /*PreserveLocals=*/true);
  // The long ones first, so that the threads finish together.
  llvm::sort(parts, [](const std::string &lhs, const std::string &rhs) {
    return lhs.size() != rhs.size() ? lhs.size() > rhs.size() : lhs < rhs;
  });
  std::vector<std::string> problems(numParts);
  runOnThreads(numParts, [&](size_t index) {
    progress.show(index + 1, numParts);
    problems[index] =
        toString(emitPart(parts[index], native.target).moveInto(parts[index]));
  });
  for (const std::string &problem : problems)
    if (!problem.empty())
      return llvm::createStringError(problem);
  return parts;
}
