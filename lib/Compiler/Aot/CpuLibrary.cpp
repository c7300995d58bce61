//===- CpuLibrary.cpp - A module for CPUs, ahead of time ------------------===//
//
// Each target's code is in objects of its own. One more, which any CPU of the
// architecture runs, holds the weights, the descriptions of
// Runtime/Cpu/Library.h and the exported functions.
//
// ## CPU libraries
//
// - A library exports only the names in its header, so a program can have
//   several. A character that C does not allow in a name becomes `_`.
// - Linking needs only libc. Add `-lm` if the module has `arith.remf` on `f64`,
//   or [functions that compute in `f64`](#math-functions) for the target
//   `x86-64`. Add `-pthread` before glibc 2.34.
// - A call uses the default rounding and keeps subnormals, whatever modes the
//   program has set.
// - Each thread needs a stack of 256 KB, or 1 MB for an attention whose heads
//   have more than 128 features.
// - The workspace holds nothing between calls, and the size for the largest
//   batch serves smaller ones.
// - The library's own threads help one call at a time, while other calls run
//   alone. They end when it is unloaded.
// - Shapes and workspace sizes need no data, unless a size is read from a
//   tensor. Then they run the function, the call copies its outputs, and the
//   header says so.
// - With `--caches`, the lengths follow the other inputs, and each new length
//   takes the place of its present. A call that fails sets no length and keeps
//   the rows of each sequence, but may have written past their ends. So may a
//   query that has to run the function. A cache may overlap no other array.
//
//===----------------------------------------------------------------------===//

#include "qops/Compiler/CpuLibrary.h"

#include "Compiler/Native/LLVMBackend.h"
#include "Compiler/Native/Objects.h"
#include "CpuFeatures.h"
#include "LibraryBuilder.h"
#include "qops/Codegen/Library.h"
#include "qops/Compiler/Pipelines.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Constant;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::GlobalValue;

/// How many bytes a library may grow by to store its weights already packed.
constexpr size_t kPackedAllowance = 128 << 10;

/// A loop may still hold the previous iteration's buffer as it allocates the
/// next. The spare blocks are for recursion.
constexpr int64_t kBlocksPerAllocation = 2, kSpareBlocks = 256;

/// Returns the targets from the best to the oldest.
static Expected<std::vector<CpuTarget>>
lookupTargets(ArrayRef<std::string> names) {
  llvm::StringMap<CpuTarget> chosen;
  for (StringRef name : names) {
    Expected<CpuTarget> target = CpuTarget::lookup(name);
    if (!target)
      return target.takeError();
    chosen[target->name] = *target;
  }
  std::vector<CpuTarget> targets;
  std::vector<StringRef> all = CpuTarget::getNames();
  for (StringRef name : llvm::reverse(all))
    if (chosen.contains(name))
      targets.push_back(chosen[name]);
  if (targets.empty())
    return createStringError("a library needs a target");
  if (targets.front().triple != targets.back().triple)
    return createStringError(
        "one library cannot hold both '" + targets.back().name + "' and '" +
        targets.front().name + "', which are of different architectures");
  return targets;
}

static Error lowerFor(const CpuTarget &target, const SourceModule &source,
                      bool liftWeights, std::vector<NativeModule> &modules) {
  CpuPipelineOptions options;
  options.target = target.getOptionValue();
  CpuExtras extras;
  extras.addDryRuns = true;
  extras.liftWeights = liftWeights;
  Expected<SourceModule> copy = source.clone();
  if (!copy)
    return copy.takeError();
  return NativeModule::lower(std::move(*copy), target, options, extras)
      .moveInto(modules.emplace_back());
}

/// Equal arrays count once, as the library stores them once.
static size_t countWeightBytes(ArrayRef<NativeModule> modules) {
  DenseSet<StringRef> arrays;
  for (const NativeModule &native : modules) {
    for (const Weights::Symbol &symbol : native.weights.symbols)
      arrays.insert({native.weights.getData(symbol), symbol.size});
    for (const auto &function : native.lifted)
      for (const NativeModule::Lifted &array : function.second)
        arrays.insert(array.bytes);
  }
  return llvm::sum_of(llvm::map_range(arrays, std::mem_fn(&StringRef::size)));
}

/// Lowers for each target. Weights are packed now, unless packing them at load
/// time makes the file much smaller.
static Expected<std::vector<NativeModule>>
lowerLibrary(const SourceModule &source, ArrayRef<CpuTarget> targets,
             bool prepack) {
  std::vector<NativeModule> first, packed;
  for (const CpuTarget &target : targets)
    if (Error error = lowerFor(target, source, /*liftWeights=*/!prepack, first))
      return error;
  if (first.front().lifted.empty())
    return first;
  for (const CpuTarget &target : targets) {
    if (Error error = lowerFor(target, source, /*liftWeights=*/false, packed))
      return error;
    if (countWeightBytes(packed) > countWeightBytes(first) + kPackedAllowance)
      return first;
  }
  return packed;
}

static int64_t countMaxBlocks(const llvm::Module &ir) {
  int64_t allocations = 0;
  for (const llvm::Function &function : ir)
    if (function.isDeclaration() && function.getName().ends_with("_alloc"))
      allocations += function.getNumUses();
  return kBlocksPerAllocation * allocations + kSpareBlocks;
}

namespace {
class CpuLibraryBuilder : LibraryBuilder {
public:
  CpuLibraryBuilder(llvm::Module &ir, MutableArrayRef<CInterface> interfaces)
      : LibraryBuilder(ir), interfaces(interfaces) {}

  /// Describes `native`, and makes its symbols those of the library. It must
  /// outlive this.
  Error addTarget(NativeModule &native);

  /// Defines the exported functions, and returns their names.
  std::vector<std::string> addExports(StringRef library);

private:
  llvm::GlobalVariable *addWeights(StringRef bytes);
  void shareWeights(NativeModule &native);
  Constant *addPreparedStorage(StringRef function, ArrayRef<ArraySpec> arrays);
  void describeEntry(const Entry &entry, const NativeModule &native,
                     const CInterface &interface, bool isPrepare,
                     std::vector<Entry> &exported, Fields &fields);
  Error describeFunction(CInterface &interface, NativeModule &native,
                         std::vector<Entry> &exported, Fields &fields);

  MutableArrayRef<CInterface> interfaces;
  DenseMap<StringRef, llvm::GlobalVariable *> weights;
  /// Only one target runs, so they share these.
  llvm::StringMap<llvm::GlobalVariable *> storages;
  Fields targets;
  int64_t numTargets = 0;
};
} // namespace

/// What a symbol of one target's code is called among those of all.
static std::string qualify(StringRef symbol, const NativeModule &native) {
  return (symbol + "." + native.target.name).str();
}

llvm::GlobalVariable *CpuLibraryBuilder::addWeights(StringRef bytes) {
  llvm::GlobalVariable *&global = weights[bytes];
  if (!global) {
    global = text(bytes);
    global->setName("qops.weights." + Twine(weights.size()));
    global->setLinkage(GlobalValue::ExternalLinkage);
    global->setAlignment(llvm::Align(kQopsAlignment));
  }
  return global;
}

void CpuLibraryBuilder::shareWeights(NativeModule &native) {
  for (const Weights::Symbol &symbol : native.weights.symbols) {
    llvm::GlobalVariable *own = native.ir->getNamedGlobal(symbol.name);
    if (!own || own->use_empty())
      continue;
    StringRef name =
        addWeights({native.weights.getData(symbol), symbol.size})->getName();
    if (llvm::GlobalVariable *equal = native.ir->getNamedGlobal(name)) {
      own->replaceAllUsesWith(equal);
      continue;
    }
    own->setName(name);
    own->setVisibility(GlobalValue::HiddenVisibility);
  }
}

/// Static, zero-initialized storage for the weights that are packed at load
/// time. It takes no space in the file, and needs no freeing at exit, when
/// other threads may still be in a call. Null if a size is not static.
Constant *CpuLibraryBuilder::addPreparedStorage(StringRef function,
                                                ArrayRef<ArraySpec> arrays) {
  if (llvm::any_of(arrays, [](const ArraySpec &array) {
        return ShapedType::isDynamicShape(array.shape);
      }))
    return nullptr;
  uint64_t bytes = kQopsAlignment;
  for (const ArraySpec &array : arrays)
    bytes += qopsCountPreparedBytes(array.shape.size(),
                                    ShapedType::getNumElements(array.shape) *
                                        getSize(array.dtype));
  Constant *zeros = Constant::getNullValue(llvm::ArrayType::get(
      llvm::Type::getInt8Ty(getModule().getContext()), bytes));
  llvm::GlobalVariable *&storage = storages[function];
  if (!storage)
    storage = place(zeros);
  if (storage->getValueType()->getArrayNumElements() < bytes)
    storage->replaceInitializer(zeros);
  storage->setConstant(false);
  storage->setAlignment(llvm::Align(kQopsAlignment));
  return storage;
}

static bool hasDryRun(const Entry &entry, const NativeModule &native) {
  return native.ir->getFunction(getDryRunName(entry.signature.name));
}

void CpuLibraryBuilder::describeEntry(
    const Entry &entry, const NativeModule &native, const CInterface &interface,
    bool isPrepare, std::vector<Entry> &exported, Fields &fields) {
  auto declare = [&](const Entry &function) {
    exported.push_back(function);
    return getModule().getOrInsertGlobal(qualify(function.getSymbol(), native),
                                         null()->getType());
  };
  Entry dry = entry;
  dry.signature.name = getDryRunName(entry.signature.name);
  fields.append(
      {declare(entry), hasDryRun(entry, native) ? declare(dry) : null()});
  fields.append(describeArrays(entry, interface, isPrepare));
}

Error CpuLibraryBuilder::describeFunction(CInterface &interface,
                                          NativeModule &native,
                                          std::vector<Entry> &exported,
                                          Fields &fields) {
  Signature signature = interface.signature;
  Fields lifted;
  for (const NativeModule::Lifted &array : native.lifted[signature.name]) {
    signature.inputs.push_back(array.spec);
    lifted.push_back(addWeights(array.bytes));
  }
  std::vector<Entry> entries = getEntries(signature, native);
  interface.dependsOnData |= !hasDryRun(entries.front(), native);
  describeEntry(entries.front(), native, interface, /*isPrepare=*/false,
                exported, fields);
  bool isSplit = entries.size() > 1;
  if (isSplit)
    describeEntry(entries.back(), native, interface, /*isPrepare=*/true,
                  exported, fields);
  else
    fields.append(sizeof(QopsEntryDescription) / sizeof(int64_t), null());
  Constant *storage =
      isSplit && !interface.takesPrepared()
          ? addPreparedStorage(signature.name, entries.back().signature.outputs)
          : null();
  if (!storage)
    return createStringError("the packed weights of @" + signature.name +
                             " have no static size; use --prepack");
  fields.append(
      {place(record<void *>(lifted)), number(lifted.size()), storage});
  return Error::success();
}

Error CpuLibraryBuilder::addTarget(NativeModule &native) {
  Fields features, functions;
  for (StringRef name : native.target.features) {
    const QopsFeatureDescription *feature = findCpuFeature(name);
    if (!feature)
      return createStringError("a library cannot detect the feature " + name);
    features.append({text(name), number(feature->leaf),
                     number(feature->subleaf), number(feature->word),
                     number(feature->bit), number(feature->state)});
  }
  std::vector<Entry> exported;
  for (CInterface &interface : interfaces)
    if (Error error = describeFunction(interface, native, exported, functions))
      return error;
  targets.append({text(native.target.name),
                  place(record<QopsFeatureDescription>(features)),
                  number(native.target.features.size()),
                  place(record<QopsFunctionDescription>(functions)),
                  number(interfaces.size())});
  targets.append(describeStrings(native.messages));
  targets.push_back(number(countMaxBlocks(*native.ir)));
  ++numTargets;

  if (Error error = exportEntries(*native.ir, exported))
    return error;
  for (llvm::Function &function : *native.ir)
    if (!function.isDeclaration())
      function.setName(qualify(function.getName(), native));
  shareWeights(native);
  return Error::success();
}

std::vector<std::string> CpuLibraryBuilder::addExports(StringRef library) {
  defineModule(record<QopsModuleDescription>(
      {place(record<QopsTargetDescription>(targets)), number(numTargets)}));
  std::vector<std::string> symbols = {getTargetSymbol(library)};
  define({CFunction::Kind::Target, symbols.front(), {}}, null());
  for (auto [index, interface] : llvm::enumerate(interfaces))
    for (const CFunction &function : interface.getFunctions()) {
      define(function, number(index));
      symbols.push_back(function.symbol);
    }
  return symbols;
}

Expected<CpuLibrary> CpuLibrary::compile(SourceModule source,
                                         const Options &options, StringRef name,
                                         StringRef text) {
  std::vector<CpuTarget> targets;
  std::vector<CInterface> interfaces;
  std::vector<NativeModule> modules;
  if (Error error = lookupTargets(options.targets).moveInto(targets))
    return error;
  if (Error error = CInterface::of(source, name, text, CInterface::Device::Cpu)
                        .moveInto(interfaces))
    return error;
  if (Error error =
          lowerLibrary(source, targets, options.prepack).moveInto(modules))
    return error;

  CpuLibrary library;
  library.triple = targets.front().triple;
  auto machine = createMachine(library.triple, targets.front().cpu, "");
  if (!machine)
    return machine.takeError();
  llvm::LLVMContext context;
  llvm::Module common("qops", context);
  common.setTargetTriple((*machine)->getTargetTriple());
  common.setDataLayout((*machine)->createDataLayout());
  CpuLibraryBuilder builder(common, interfaces);
  for (NativeModule &native : modules)
    if (Error error = builder.addTarget(native))
      return error;
  std::string names =
      llvm::join(llvm::map_range(targets, std::mem_fn(&CpuTarget::name)), ", ");
  if (Error error =
          writeCpuHeader(name, names, interfaces).moveInto(library.header))
    return error;
  library.exports = builder.addExports(name);

  if (Error error =
          emitModule(common, **machine, llvm::CodeGenFileType::ObjectFile)
              .moveInto(library.objects.emplace_back()))
    return error;
  for (NativeModule &native : modules) {
    Expected<std::vector<std::string>> objects = emitObjects(native);
    if (!objects)
      return objects.takeError();
    llvm::append_range(library.objects, *objects);
  }
  return library;
}
