//===- CudaLibrary.cpp - A module for a GPU, ahead of time ----------------===//
//
// The object holds the host code, the descriptions of Runtime/Cuda/Library.h
// and the exported functions.
//
// ## CUDA libraries
//
// A library holds its PTX and weights, and opens the driver at its first call.
// Tensors are device pointers, and bare scalars are host values. Every function
// but `_release` ends with a `stream`. `_shapes` needs no driver, unless it has
// to run the function.
//
// Kernels write straight to the outputs. An output that overlaps an input costs
// a copy, as does any tensor that is not aligned to 16 bytes; a KV cache must
// be aligned. The library keeps its temporaries until it is unloaded.
//
//===----------------------------------------------------------------------===//

#include "qops/Compiler/CudaLibrary.h"

#include "Codegen/GPU/TuningFile.h"
#include "Compiler/Native/CudaModule.h"
#include "LibraryBuilder.h"
#include "qops/Runtime/Cuda/Library.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Constant;
using llvm::Error;
using llvm::Expected;
using llvm::GlobalValue;

/// See Runtime/Cuda/Library/Placement.h.
static void interposeRuntime(llvm::Module &ir) {
  for (llvm::Function &function : ir)
    if (StringRef name = function.getName();
        function.isDeclaration() && name.consume_front("qopsCuda"))
      function.setName(("qopsLibrary" + name).str());
}

static bool readsDevice(llvm::Function *entry) {
  llvm::SetVector<llvm::Function *> reached;
  reached.insert(entry);
  for (size_t index = 0; index < reached.size(); ++index)
    for (llvm::Instruction &instruction : llvm::instructions(*reached[index]))
      for (llvm::Value *operand : instruction.operands())
        if (auto *function = dyn_cast<llvm::Function>(operand))
          reached.insert(function);
  return reached.contains(
      entry->getParent()->getFunction("qopsLibraryDownload"));
}

/// `entries` are those of `getEntries`.
static void addInterface(LibraryBuilder &b, CInterface &interface,
                         ArrayRef<Entry> entries) {
  auto describe = [&](const Entry &entry, bool isPrepare, Constant *prepare) {
    llvm::Function *function = b.getModule().getFunction(entry.getSymbol());
    function->setLinkage(GlobalValue::InternalLinkage);
    SmallVector<Constant *> fields = {function, b.number(readsDevice(function)),
                                      prepare};
    fields.append(b.describeArrays(entry, interface, isPrepare));
    return b.place(b.record<cuda::FunctionDescription>(fields));
  };
  interface.dependsOnData =
      readsDevice(b.getModule().getFunction(entries.front().getSymbol()));
  Constant *prepare = b.null();
  if (interface.takesPrepared())
    prepare = describe(entries.back(), /*isPrepare=*/true, b.null());
  Constant *run = describe(entries.front(), /*isPrepare=*/false, prepare);
  for (const CFunction &function : interface.getFunctions())
    b.define(function,
             function.kind == CFunction::Kind::Prepare ? prepare : run);
}

static void addModule(LibraryBuilder &b, const CudaModule &module,
                      const CudaChip &chip) {
  SmallVector<Constant *> fields = {b.text(module.ptx),
                                    b.number(chip.capability)};
  fields.append(b.describeStrings(module.kernels));
  fields.append({b.text({module.constants.data(), module.constants.size()}),
                 b.number(module.constants.size())});
  fields.append(b.describeStrings(module.host.messages));
  fields.append(b.describeStrings(module.deviceMessages));
  b.defineModule(b.record<cuda::ModuleDescription>(fields));
}

static Expected<CudaModule> lower(SourceModule source, const CudaChip &chip,
                                  bool dp4a, bool reorderSums,
                                  StringRef tuning) {
  auto file = TuningFile::open(tuning);
  if (!file)
    return file.takeError();
  return CudaModule::lower(std::move(source), chip, dp4a, reorderSums, *file);
}

Expected<std::string> qops::compileToPtx(SourceModule source,
                                         const CudaChip &chip, bool dp4a,
                                         bool reorderSums, StringRef tuning) {
  Expected<CudaModule> module =
      lower(std::move(source), chip, dp4a, reorderSums, tuning);
  if (!module)
    return module.takeError();
  return module->ptx;
}

Expected<CudaLibrary> CudaLibrary::compile(SourceModule source,
                                           const CudaChip &chip, bool dp4a,
                                           StringRef name, StringRef text,
                                           bool reorderSums, StringRef tuning) {
  std::vector<CInterface> interfaces;
  if (Error error = CInterface::of(source, name, text, CInterface::Device::Cuda)
                        .moveInto(interfaces))
    return error;

  Expected<CudaModule> module =
      lower(std::move(source), chip, dp4a, reorderSums, tuning);
  if (!module)
    return module.takeError();
  NativeModule &host = module->host;
  SmallVector<std::vector<Entry>> entries;
  std::vector<Entry> all;
  for (const CInterface &interface : interfaces)
    llvm::append_range(
        all, entries.emplace_back(getEntries(interface.signature, host)));
  if (Error error = exportEntries(*host.ir, all))
    return error;
  interposeRuntime(*host.ir);

  LibraryBuilder builder(*host.ir);
  for (auto [interface, own] : llvm::zip_equal(interfaces, entries))
    addInterface(builder, interface, own);
  CudaLibrary library;
  if (Error error =
          writeCudaHeader(name, chip.name, interfaces).moveInto(library.header))
    return error;
  host.optimize();
  // Only now, so that the optimizer never sees the weights.
  addModule(builder, *module, chip);
  if (Error error =
          host.emit(llvm::CodeGenFileType::ObjectFile).moveInto(library.object))
    return error;
  return library;
}
