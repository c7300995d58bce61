//===- LLVMBackend.cpp - From the LLVM dialect to machine code ------------===//

#include "LLVMBackend.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "qops/Compiler/StopRequest.h"
#include "qops/Runtime/FloatEnvironment.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/OptBisect.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Expected;

/// The pipeline has already chosen tiles, vectors and unrolling to fit the
/// register file. LLVM's own choices would cost time and cause spills.
static llvm::PipelineTuningOptions getTuning() {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.SLPVectorization = false;
  tuning.LoopUnrolling = false;
  return tuning;
}

void qops::initializeTargets() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

Expected<std::unique_ptr<llvm::TargetMachine>>
qops::createMachine(StringRef tripleName, StringRef cpu, StringRef features) {
  initializeTargets();
  llvm::Triple triple(tripleName);
  std::string problem;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!backend)
    return createStringError("this LLVM cannot generate code for '" +
                             tripleName + "': " + problem);
  llvm::TargetOptions options;
  // Never contracts a multiply and an add. `Strict` would also split the
  // `fmuladd` that `vector.fma` becomes.
  options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  options.MCOptions.AsmVerbose = true;
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, cpu, features, options, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Default));
}

std::unique_ptr<llvm::Module>
qops::translateModule(Operation *module, llvm::LLVMContext &context,
                      const llvm::TargetMachine &machine) {
  Builder builder(module);
  module->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                  builder.getStringAttr(
                      machine.createDataLayout().getStringRepresentation()));
  module->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                  builder.getStringAttr(machine.getTargetTriple().str()));
  return translateModuleToLLVMIR(module, context, "qops");
}

/// What is left to do for loops that are already tiled and vectorized, in
/// half the time of `-O2`.
constexpr StringLiteral kCpuPasses =
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>),"
    "deadargelim,globaldce,"
    "function(reassociate,loop-mssa(loop-rotate,licm),"
    "loop(indvars,loop-idiom,loop-deletion),gvn,jump-threading,"
    "correlated-propagation,vector-combine,"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

void qops::optimizeModule(llvm::Module &module, llvm::TargetMachine &machine) {
  // LLVM folds some constants with this machine's arithmetic.
  runtime::DefaultFloatEnvironment environment;
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassInstrumentationCallbacks callbacks;
  // On a GPU this pass would split a vector load whose elements are used one by
  // one, and several narrow loads cost more than a wide one.
  StringRef skipped =
      machine.getTargetTriple().isNVPTX() ? "VectorCombinePass" : "";
  callbacks.registerShouldRunOptionalPassCallback(
      [&](StringRef pass, const llvm::Any &) {
        return pass != skipped && !isStopRequested();
      });
  llvm::PassBuilder builder(&machine, getTuning(), std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  StringRef text =
      machine.getTargetTriple().isNVPTX() ? "default<O2>" : kCpuPasses.data();
  llvm::cantFail(builder.parsePassPipeline(passes, text));
  passes.run(module, modules);
}

namespace {
/// Left to itself, LLVM ends the process at an error, as in inline assembly.
struct ErrorKeeper : llvm::DiagnosticHandler {
  explicit ErrorKeeper(std::string &errors) : errors(errors) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &diagnostic) override {
    if (diagnostic.getSeverity() != llvm::DS_Error)
      return false;
    llvm::raw_string_ostream os(errors);
    llvm::DiagnosticPrinterRawOStream printer(os);
    diagnostic.print(printer);
    os << '\n';
    return true;
  }

  std::string &errors;
};

/// Code generation cannot be interrupted, but it can skip its optional passes.
struct StopGate : llvm::OptPassGate {
  bool isEnabled() const override { return isStopRequested(); }
  bool shouldRunPass(StringRef, StringRef) const override {
    return !isStopRequested();
  }
};
} // namespace

Expected<std::string> qops::emitModule(llvm::Module &module,
                                       llvm::TargetMachine &machine,
                                       llvm::CodeGenFileType kind) {
  if (llvm::Error error = checkStopRequest())
    return error;
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream os(bytes);
  std::string errors;
  llvm::LLVMContext &context = module.getContext();
  context.setDiagnosticHandler(std::make_unique<ErrorKeeper>(errors));
  static StopGate gate;
  context.setOptPassGate(gate);
  llvm::scope_exit restore([&] {
    context.setDiagnosticHandler(std::make_unique<llvm::DiagnosticHandler>());
  });
  {
    // The printer finishes its output when it is destroyed.
    llvm::legacy::PassManager passes;
    if (machine.addPassesToEmitFile(passes, os, nullptr, kind))
      return createStringError("this LLVM cannot emit code for '" +
                               machine.getTargetTriple().str() + "'");
    passes.run(module);
  }
  if (llvm::Error error = checkStopRequest())
    return error;
  if (!errors.empty())
    return createStringError(StringRef(errors).rtrim());
  return os.str().str();
}
