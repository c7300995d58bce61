//===- LinkedCode.cpp - Machine code, linked into this process ------------===//

#include "LinkedCode.h"

#include "Compiler/Native/LLVMBackend.h"
#include "qops/CudaRuntime/Symbols.h"
#include "qops/Runtime/Symbols.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/MemoryBuffer.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
namespace orc = llvm::orc;

static orc::ExecutorSymbolDef define(const void *address) {
  return {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
}

namespace {
/// Resolves the symbols that generated code refers to: in the runtimes, then in
/// the C libraries. Saved functions rely on every name here.
class HostSymbols : public orc::DefinitionGenerator {
  static void *find(StringRef name) {
#define QOPS_BIND(symbol)                                                      \
  if (name == #symbol)                                                         \
  return reinterpret_cast<void *>(&(symbol))
    QOPS_BIND(qopsParallelFor);
    QOPS_BIND(qopsSetCheckValues);
    QOPS_BIND(qopsBeginStep);
    QOPS_BIND(qopsEndStep);
    QOPS_BIND(_mlir_memref_to_llvm_alloc);
    QOPS_BIND(_mlir_memref_to_llvm_aligned_alloc);
    QOPS_BIND(_mlir_memref_to_llvm_free);
    QOPS_BIND(qopsAllowTiles);
    QOPS_BIND(_mlir_ciface_qopsGroupWeights);
    QOPS_BIND(_mlir_ciface_qopsGroupWeightsWithFlips);
    QOPS_BIND(memrefCopy);
    QOPS_BIND(qopsCudaAllocate);
    QOPS_BIND(qopsCudaFree);
    QOPS_BIND(qopsCudaGetConstants);
    QOPS_BIND(qopsCudaGetStatus);
    QOPS_BIND(qopsCudaGetState);
    QOPS_BIND(qopsCudaLaunch);
    QOPS_BIND(qopsCudaDownload);
    QOPS_BIND(qopsCudaLimitBlocks);
    QOPS_BIND(qopsCudaEncodeTensorMap);
#undef QOPS_BIND
    // Unlike a handle to the process, this also searches the dependencies of a
    // library that was loaded with RTLD_LOCAL, as Python loads us.
    return dlsym(RTLD_DEFAULT, name.str().c_str());
  }

  Error tryToGenerate(orc::LookupState &, orc::LookupKind,
                      orc::JITDylib &library, orc::JITDylibLookupFlags,
                      const orc::SymbolLookupSet &wanted) override {
    orc::SymbolMap found;
    for (const auto &[name, flags] : wanted) {
      void *address = find(*name);
      if (!address)
        return createStringError("the module calls @" + *name +
                                 ", which is not defined");
      found[name] = define(address);
    }
    return library.define(orc::absoluteSymbols(std::move(found)));
  }
};
} // namespace

Error LinkedCode::link() {
  initializeTargets();
  if (Error error = orc::LLJITBuilder()
                        .setLinkProcessSymbolsByDefault(false)
                        .setPlatformSetUp(orc::setUpInactivePlatform)
                        .create()
                        .moveInto(jit))
    return error;
  jit->getExecutionSession().setErrorReporter(
      [this](Error error) { linkProblems += toString(std::move(error)); });

  orc::JITDylib &library = jit->getMainJITDylib();
  library.addGenerator(std::make_unique<HostSymbols>());
  orc::SymbolMap constants;
  if (auto side = runtime::getGuardedSide(); side != runtime::GuardedSide::None)
    guardedWeights.emplace(side);
  for (const Weights::Symbol &symbol : image.weights.symbols) {
    const void *data = image.weights.getData(symbol);
    if (guardedWeights)
      data = guardedWeights->copy(data, symbol.size, runtime::kAlignment);
    if (!data)
      return createStringError("out of memory guarding the weights");
    constants[jit->mangleAndIntern(symbol.name)] = define(data);
  }
  if (Error error = library.define(orc::absoluteSymbols(std::move(constants))))
    return error;
  for (const std::string &object : image.objects)
    if (Error error =
            jit->addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
      return error;

  for (Entry &entry : entries) {
    Expected<orc::ExecutorAddr> address = jit->lookup(entry.getSymbol());
    if (!address) {
      // The lookup knows only that linking failed; the reporter was told why.
      std::string problem = toString(address.takeError());
      return createStringError(linkProblems.empty() ? problem : linkProblems);
    }
    entry.address = address->toPtr<decltype(entry.address)>();
  }
  return Error::success();
}

Expected<std::unique_ptr<LinkedCode>> LinkedCode::create(Image image) {
  auto code = std::make_unique<LinkedCode>();
  for (const Signature &signature : image.entries)
    code->entries.emplace_back(signature);
  code->image = std::move(image);
  if (Error error = code->link())
    return error;
  return code;
}

LinkedCode::~LinkedCode() = default;
