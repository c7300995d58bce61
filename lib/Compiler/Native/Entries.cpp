//===- Entries.cpp - Compiled functions that C++ can call -----------------===//

#include "Entries.h"

#include "qops/Codegen/Prepared.h"
#include "llvm/Analysis/InstructionSimplify.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using runtime::MemRef;

Entry::Entry(Signature function) : signature(std::move(function)) {
  for (const ArraySpec &spec :
       llvm::concat<const ArraySpec>(signature.inputs, signature.outputs))
    numWords += MemRef::getNumWords(static_cast<int64_t>(spec.shape.size()));
}

std::vector<Entry> qops::getEntries(const Signature &signature,
                                    const NativeModule &native) {
  auto packing = native.packings.find(signature.name);
  if (packing == native.packings.end())
    return {Entry(signature)};
  Signature run = signature.select(/*isConstant=*/false);
  Signature prepare = signature.select(/*isConstant=*/true);
  prepare.name = PreparedInterface::getPrepareName(signature.name);
  prepare.outputs = packing->second.arrays;
  run.inputs.insert(run.inputs.begin(), prepare.outputs.begin(),
                    prepare.outputs.end());
  return {Entry(run), Entry(prepare)};
}

/// The prefix keeps a user's @memcpy from catching the backend's own calls.
constexpr llvm::StringLiteral kHiddenPrefix = "qops.";

static void hideDefinitions(llvm::Module &module) {
  for (llvm::GlobalValue &symbol : module.global_values()) {
    if (symbol.isDeclaration())
      continue;
    symbol.setLinkage(llvm::GlobalValue::InternalLinkage);
    symbol.setName(kHiddenPrefix + symbol.getName().str());
  }
}

static size_t countWords(const ArraySpec &spec) {
  return spec.isScalar
             ? 1
             : MemRef::getNumWords(static_cast<int64_t>(spec.shape.size()));
}

/// Word `index` of the table of slots, or of an input. Neither changes during a
/// call.
static llvm::Value *loadWord(llvm::IRBuilder<> &builder, llvm::Type *type,
                             llvm::Value *words, size_t index) {
  llvm::LoadInst *load = builder.CreateLoad(
      type, builder.CreateConstGEP1_64(builder.getInt64Ty(), words, index));
  load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                    llvm::MDNode::get(builder.getContext(), {}));
  return load;
}

/// Lets the users of a descriptor's fields use those directly.
static void forwardFields(llvm::Function &function) {
  llvm::SmallVector<llvm::WeakTrackingVH> unused;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    if (auto *read = dyn_cast<llvm::ExtractValueInst>(&instruction))
      if (llvm::Value *field = llvm::simplifyExtractValueInst(
              read->getAggregateOperand(), read->getIndices(),
              function.getDataLayout())) {
        read->replaceAllUsesWith(field);
        unused.emplace_back(read);
      }
  llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(unused);
}

/// Replaces each use of an argument of `callee`, in `entry`, by a load.
static void loadInputsAtUses(llvm::Function &entry, llvm::Function &callee,
                             const Signature &signature) {
  llvm::IRBuilder<> builder(entry.getContext());
  llvm::Argument *argument = callee.arg_begin();
  for (auto [index, input] : llvm::enumerate(signature.inputs))
    for (size_t word : llvm::seq(countWords(input))) {
      // A phi must get one value from a block, however many edges come from it.
      llvm::DenseMap<llvm::Instruction *, llvm::Value *> loads;
      for (llvm::Use &use : llvm::make_early_inc_range(argument->uses())) {
        auto *user = cast<llvm::Instruction>(use.getUser());
        if (user->getFunction() != &entry)
          continue;
        if (auto *phi = dyn_cast<llvm::PHINode>(user))
          user = phi->getIncomingBlock(use)->getTerminator();
        llvm::Value *&load = loads[user];
        builder.SetInsertPoint(user);
        if (!load)
          load = loadWord(
              builder, argument->getType(),
              loadWord(builder, builder.getPtrTy(), entry.getArg(0), index),
              word);
        use.set(load);
      }
      ++argument;
    }
}

/// The outputs and then the status, out of the one value that `exit` returns.
static SmallVector<llvm::Value *> unpackResults(llvm::ReturnInst &exit,
                                                size_t numOutputs) {
  llvm::Value *packed = exit.getReturnValue();
  if (numOutputs == 0)
    return {packed};
  SmallVector<llvm::Value *> results(numOutputs + 1);
  for (llvm::InsertValueInst *insert = nullptr;
       (insert = dyn_cast<llvm::InsertValueInst>(packed)) &&
       insert->getNumIndices() == 1;
       packed = insert->getAggregateOperand())
    if (llvm::Value *&result = results[insert->getIndices().front()]; !result)
      result = insert->getInsertedValueOperand();
  llvm::IRBuilder<> builder(&exit);
  for (auto [index, result] : llvm::enumerate(results))
    if (!result)
      result = builder.CreateExtractValue(packed, index);
  return results;
}

/// Makes each of `exits` return only the status. The first that computes an
/// output stores it as soon as it is known; the others overwrite that.
static void storeOutputs(llvm::Function &entry,
                         ArrayRef<llvm::ReturnInst *> exits,
                         const Signature &signature) {
  llvm::IRBuilder<> builder(entry.getContext());
  llvm::BitVector isStoredEarly(signature.outputs.size());
  for (llvm::ReturnInst *exit : exits) {
    SmallVector<llvm::Value *> results =
        unpackResults(*exit, signature.outputs.size());
    for (auto [index, output] : llvm::enumerate(llvm::drop_end(results))) {
      if (isa<llvm::UndefValue>(output))
        continue;
      builder.SetInsertPoint(exit);
      if (auto *definition = dyn_cast<llvm::Instruction>(output);
          definition && !isStoredEarly[index]) {
        builder.SetInsertPoint(*definition->getInsertionPointAfterDef());
        isStoredEarly.set(index);
      }
      llvm::Value *slot = loadWord(builder, builder.getPtrTy(), entry.getArg(0),
                                   signature.inputs.size() + index);
      builder.CreateStore(output->getType()->isIntegerTy(1)
                              ? builder.CreateZExt(output, builder.getInt8Ty())
                              : output,
                          slot);
    }
    llvm::Value *packed = exit->getReturnValue();
    builder.SetInsertPoint(exit);
    builder.CreateRet(results.back());
    exit->eraseFromParent();
    llvm::RecursivelyDeleteTriviallyDeadInstructions(packed);
  }
}

/// Exports a copy of a hidden function that works on the slots. A wrapper would
/// load all inputs at the start and store all outputs at the end, and LLVM's
/// compile time is quadratic in their number.
static Error addEntry(llvm::Module &module, const Entry &function) {
  const Signature &signature = function.signature;
  llvm::Function *callee =
      module.getFunction((kHiddenPrefix + signature.name).str());
  if (!callee || callee->arg_size() != llvm::sum_of(llvm::map_range(
                                           signature.inputs, countWords)))
    return createStringError("the pipeline left no C interface for @" +
                             signature.name);

  llvm::IRBuilder<> builder(module.getContext());
  auto *entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getInt32Ty(), builder.getPtrTy(), false),
      llvm::GlobalValue::ExternalLinkage, function.getSymbol(), module);
  llvm::ValueToValueMapTy copies;
  for (llvm::Argument &argument : callee->args())
    copies[&argument] = &argument;
  SmallVector<llvm::ReturnInst *> exits;
  llvm::CloneFunctionBodyInto(*entry, *callee, copies,
                              llvm::RF_NoModuleLevelChanges, exits);
  forwardFields(*entry);
  storeOutputs(*entry, exits, signature);
  loadInputsAtUses(*entry, *callee, signature);

  // LLVM would optimize these before it saw that nothing calls them.
  for (llvm::Function *replaced :
       {module.getFunction(
            (kHiddenPrefix + "_mlir_ciface_" + signature.name).str()),
        callee})
    if (replaced && replaced->use_empty())
      replaced->eraseFromParent();
  return Error::success();
}

Error qops::exportEntries(llvm::Module &module, ArrayRef<Entry> entries) {
  hideDefinitions(module);
  for (const Entry &entry : entries)
    if (Error error = addEntry(module, entry))
      return error;
  return Error::success();
}
