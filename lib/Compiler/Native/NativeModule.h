//===- NativeModule.h - From qops to machine code ---------------*- C++ -*-===//

#ifndef QOPS_LIB_COMPILER_NATIVE_NATIVEMODULE_H
#define QOPS_LIB_COMPILER_NATIVE_NATIVEMODULE_H

#include "Compiler/Pipelines/PipelineExtras.h"
#include "qops/Compiler/Signature.h"
#include "qops/Compiler/SourceModule.h"
#include "qops/Runtime/Cpu/BlockCache.h"
#include "qops/Runtime/Cpu/Profile.h"
#include "qops/Target/CpuTarget.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::qops {

/// The large constants of a module, in one block. LLVM sees only their names:
/// it would hash, copy and print every byte.
struct Weights {
  struct Symbol {
    std::string name;
    size_t offset, size;
  };

  char *getData(const Symbol &symbol) const {
    return static_cast<char *>(block.get()) + symbol.offset;
  }

  std::vector<Symbol> symbols;
  runtime::OwnedBlock block;
};

/// The LLVM IR of a module, and what it leaves outside.
struct NativeModule {
  /// Runs the CPU pipeline and translates the result for `machine`, which is
  /// the target of `options` unless that is emulated.
  static llvm::Expected<NativeModule> lower(SourceModule source,
                                            const CpuTarget &machine,
                                            const CpuPipelineOptions &options,
                                            CpuExtras extras = {});

  /// The first and last steps of `lower`: making an empty module, and
  /// translating a pipeline's output into it.
  static llvm::Expected<NativeModule> create(const CpuTarget &target);
  LogicalResult translate(ModuleOp module);

  void optimize();
  llvm::Expected<std::string> emit(llvm::CodeGenFileType kind);

  CpuTarget target;
  std::unique_ptr<llvm::TargetMachine> machine;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> ir;
  Weights weights;
  /// What each status means.
  std::vector<std::string> messages;
  /// What is timed, if the code was compiled for a profile.
  std::vector<runtime::Step> steps;

  /// What a prepare function returns; see Prepared.h.
  struct Packing {
    SmallVector<ArraySpec> arrays;
    std::string key;
  };
  /// For each function that has one.
  llvm::StringMap<Packing> packings;

  /// A constant that has become a function's input; see Codegen/Library.h.
  struct Lifted {
    ArraySpec spec;
    std::string bytes;
  };
  llvm::StringMap<std::vector<Lifted>> lifted;
};

} // namespace mlir::qops

#endif // QOPS_LIB_COMPILER_NATIVE_NATIVEMODULE_H
