//===- LibraryBuilder.cpp - A library's tables and exports ----------------===//

#include "LibraryBuilder.h"

#include "qops/Runtime/Parameters.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::GlobalValue;

LibraryBuilder::Fields
LibraryBuilder::describeStrings(ArrayRef<std::string> strings) {
  auto items = llvm::map_to_vector(
      strings, [&](StringRef item) -> Constant * { return text(item); });
  return {place(record<char *>(items)), number(items.size())};
}

LibraryBuilder::Fields
LibraryBuilder::describeArrays(const Entry &entry, const CInterface &interface,
                               bool isPrepare) {
  // Messages count an input among all those of the function in the source.
  SmallVector<size_t> positions;
  for (auto [index, spec] : llvm::enumerate(interface.signature.inputs))
    if (spec.isConstant == isPrepare)
      positions.push_back(index);
  const Signature &signature = entry.signature;
  // The weights that the library passes itself come last, and are never wrong.
  if (isPrepare)
    positions.resize(signature.inputs.size());
  size_t numPrepared = signature.inputs.size() - positions.size();

  SmallVector<Constant *> arrays;
  auto add = [&](const ArraySpec &spec, size_t position) {
    arrays.append(
        {number(position), number(getSize(spec.dtype)), number(spec.isScalar),
         number(spec.isCache()), number(spec.shape.size()),
         place(llvm::ConstantDataArray::get(ir.getContext(), spec.shape))});
  };
  for (auto [index, spec] : llvm::enumerate(signature.inputs))
    add(spec, index < numPrepared ? index : positions[index - numPrepared]);
  for (auto [index, spec] : llvm::enumerate(signature.outputs))
    add(spec, index);
  return {place(record<QopsArrayDescription>(arrays)), number(numPrepared),
          number(positions.size()), number(signature.outputs.size())};
}

static StringRef getCallee(CFunction::Kind kind) {
  switch (kind) {
  case CFunction::Kind::Prepare:
    return "qopsLibraryPrepare";
  case CFunction::Kind::Shapes:
    return "qopsLibraryGetShapes";
  case CFunction::Kind::WorkspaceSize:
    return "qopsLibraryGetWorkspaceSize";
  case CFunction::Kind::Run:
    return "qopsLibraryRun";
  case CFunction::Kind::Release:
    return "qopsLibraryRelease";
  case CFunction::Kind::Target:
    return "qopsLibraryGetTarget";
  }
  llvm_unreachable("unknown kind");
}

void LibraryBuilder::define(const CFunction &function, Constant *description) {
  llvm::Type *pointer = builder.getPtrTy();
  auto getType = [&](const CFunction::Parameter &parameter) -> llvm::Type * {
    if (!parameter.value)
      return pointer;
    if (*parameter.value == DType::F32)
      return builder.getFloatTy();
    if (*parameter.value == DType::F64)
      return builder.getDoubleTy();
    return builder.getIntNTy(8 * getSize(*parameter.value));
  };
  bool isRelease = function.kind == CFunction::Kind::Release;
  llvm::Type *result = isRelease ? builder.getVoidTy() : pointer;
  auto *exported = llvm::Function::Create(
      llvm::FunctionType::get(
          result, llvm::map_to_vector(function.parameters, getType), false),
      GlobalValue::ExternalLinkage, function.symbol, ir);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(ir.getContext(), "", exported));
  StringRef callee = getCallee(function.kind);
  if (function.kind == CFunction::Kind::Target) {
    builder.CreateRet(
        builder.CreateCall(ir.getOrInsertFunction(callee, result)));
    return;
  }
  if (isRelease) {
    builder.CreateCall(ir.getOrInsertFunction(callee, result, pointer),
                       exported->getArg(0));
    builder.CreateRetVoid();
    return;
  }

  llvm::Type *word = builder.getInt64Ty();
  llvm::Value *words = builder.CreateAlloca(word, number(exported->arg_size()));
  for (llvm::Argument &argument : exported->args())
    builder.CreateStore(&argument, builder.CreateConstGEP1_64(
                                       word, words, argument.getArgNo()));
  builder.CreateRet(builder.CreateCall(
      ir.getOrInsertFunction(callee, result, description->getType(), pointer),
      {description, words}));
}

void LibraryBuilder::defineModule(Constant *description) {
  llvm::GlobalVariable *module = place(description);
  module->setName("qopsLibraryModule");
  module->setLinkage(GlobalValue::ExternalLinkage);
  module->setVisibility(GlobalValue::HiddenVisibility);
}
