//===- Assembly.cpp - The machine code of a module, as text ---------------===//

#include "qops/Compiler/Assembly.h"

#include "Compiler/Native/NativeModule.h"
#include "qops/Compiler/Pipelines.h"
#include "llvm/IR/Constants.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::Expected;

/// Defines the symbols of the weights, now that the optimizer is done.
static void embedWeights(NativeModule &native) {
  for (const Weights::Symbol &symbol : native.weights.symbols) {
    llvm::GlobalVariable *global = native.ir->getNamedGlobal(symbol.name);
    if (!global)
      continue;
    global->replaceInitializer(llvm::ConstantDataArray::getString(
        *native.context, StringRef(native.weights.getData(symbol), symbol.size),
        /*AddNull=*/false));
    global->setLinkage(llvm::GlobalValue::InternalLinkage);
  }
}

Expected<std::string> qops::compileToAssembly(SourceModule source,
                                              StringRef target) {
  Expected<CpuTarget> cpu = CpuTarget::lookup(target);
  if (!cpu)
    return cpu.takeError();
  CpuPipelineOptions options;
  options.target = cpu->getOptionValue();
  Expected<NativeModule> native =
      NativeModule::lower(std::move(source), *cpu, options);
  if (!native)
    return native.takeError();
  native->optimize();
  embedWeights(*native);
  return native->emit(llvm::CodeGenFileType::AssemblyFile);
}
