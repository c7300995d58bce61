//===- SourceModule.cpp - A module that owns its context ------------------===//

#include "qops/Compiler/SourceModule.h"

#include "Blobs.h"
#include "PipelineText.h"
#include "RemarkGroups.h"
#include "SavedMagic.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "qops/Compiler/Registration.h"
#include "qops/Compiler/StopRequest.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Files/Text.h"
#include "qops/Runtime/FloatEnvironment.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Bytecode holds resources in place, so its buffer must be as aligned as they.
constexpr size_t kSourceAlignment = 4096;

static void print(raw_ostream &os, const Diagnostic &diagnostic,
                  StringRef severity) {
  os << getLocationPrefix(diagnostic.getLocation()) << severity << diagnostic
     << '\n';
}

Error SourceModule::collectErrors(function_ref<LogicalResult()> work,
                                  MLIRContext *source) const {
  std::string errors;
  llvm::raw_string_ostream os(errors);
  RemarkGroups groups;
  ScopedDiagnosticHandler handler(
      source ? source : context.get(), [&](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() == DiagnosticSeverity::Warning ||
            diagnostic.getSeverity() == DiagnosticSeverity::Remark)
          groups.add(diagnostic);
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return;
        print(os, diagnostic, "");
        for (const Diagnostic &note : diagnostic.getNotes())
          print(os, note, "note: ");
      });
  runtime::DefaultFloatEnvironment environment;
  LogicalResult result = work();
  std::string lines = groups.format();
  *remarks += lines;
  llvm::errs() << lines;
  if (succeeded(result) && errors.empty())
    return Error::success();
  return createStringError(errors.empty() ? "a pass failed without saying why"
                                          : StringRef(errors).rtrim());
}

SourceModule::SourceModule(const DialectRegistry &dialects) {
  DialectRegistry registry;
  dialects.appendTo(registry);
  registerDialects(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  // Without threads of its own, a module survives a `fork`.
  context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
}

/// `buffer` is on the heap, and is aligned to `kSourceAlignment`.
static OwningOpRef<ModuleOp>
parseBuffer(std::unique_ptr<llvm::MemoryBuffer> buffer, MLIRContext *context) {
  StringRef bytes = buffer->getBuffer();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(buffer), SMLoc());
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, context);
  freeBlobsSeparately(context, bytes);
  return module;
}

Error SourceModule::read(StringRef contents, StringRef name) {
  if (contents.starts_with(kSavedMagic))
    return createStringError(
        name + ": this is a saved function, not a model; qops.load opens it");
  if (contents.substr(4, 4) == "TFL3")
    return createStringError(name +
                             ": this is a TFLite file; "
                             "tosa-converter-for-tflite makes MLIR of it");
  // The tag of the field `ir_version`, which exporters write first.
  if (contents.starts_with("\x08"))
    return createStringError(name +
                             ": this looks like an ONNX model; give it as a "
                             "path that ends in .onnx, or to qops-import");
  std::string storage;
  if (Error error = decodeText(contents, name, storage).moveInto(contents))
    return error;
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      contents.size(), name, llvm::Align(kSourceAlignment));
  if (!buffer)
    return createStringError(name + ": out of memory");
  llvm::copy(contents, buffer->getBufferStart());
  return collectErrors([&] {
    module = parseBuffer(std::move(buffer), context.get());
    return success(static_cast<bool>(module));
  });
}

Expected<SourceModule> SourceModule::parse(StringRef contents, StringRef name) {
  SourceModule result{DialectRegistry()};
  if (Error error = result.read(contents, name))
    return error;
  return result;
}

Expected<SourceModule> SourceModule::copyOf(ModuleOp module) {
  SourceModule result(module.getContext()->getDialectRegistry());
  std::string bytecode;
  llvm::raw_string_ostream os(bytecode);
  auto write = [&] {
    return success(succeeded(verify(module)) &&
                   succeeded(writeBytecodeToFile(module, os)));
  };
  if (Error error = result.collectErrors(write, module.getContext()))
    return error;
  if (Error error = result.read(bytecode, "<bytecode>"))
    return error;
  return result;
}

Expected<SourceModule> SourceModule::parseFile(StringRef path) {
  return parseFile(path, path == "-" ? "<stdin>" : path);
}

Expected<SourceModule> SourceModule::parseFile(StringRef path, StringRef name) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return createStringError(name + ": " + file.getError().message());
  if (!isBytecode(**file) ||
      (*file)->getBufferKind() != llvm::MemoryBuffer::MemoryBuffer_MMap)
    return parse((*file)->getBuffer(), name);

  // Copied a piece at a time, or all of the mapping would be resident too.
  StringRef bytes = (*file)->getBuffer();
  auto buffer = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes.size(), name, llvm::Align(kSourceAlignment));
  if (!buffer)
    return createStringError(name + ": out of memory");
  copyAndDiscard({bytes.data(), bytes.size()}, buffer->getBufferStart());
  SourceModule result{DialectRegistry()};
  if (Error error = result.collectErrors([&] {
        result.module = parseBuffer(std::move(buffer), result.context.get());
        return success(static_cast<bool>(result.module));
      }))
    return error;
  return result;
}

Error SourceModule::defineResource(StringRef key, ArrayRef<char> bytes) {
  DialectResourceBlobManager::BlobEntry *entry =
      getBlobManager(context.get()).lookup(key);
  if (!entry || entry->getBlob())
    return createStringError("'" + key + "' is no resource without bytes");
  std::optional<AsmResourceBlob> blob = copyToBlob(bytes);
  if (!blob)
    return createStringError("out of memory allocating %zu bytes",
                             bytes.size());
  entry->setBlob(std::move(*blob));
  return Error::success();
}

void SourceModule::printText(raw_ostream &os) const {
  WalkResult search = get().walk([](Operation *op) {
    return op->getLoc()->findInstanceOf<NameLoc>() ? WalkResult::interrupt()
                                                   : WalkResult::advance();
  });
  printWithBlobs(get(), os,
                 OpPrintingFlags().enableDebugInfo(search.wasInterrupted()));
}

Error SourceModule::writeBytecode(raw_ostream &os) const {
  return collectErrors([&] { return writeBytecodeToFile(get(), os); });
}

Expected<SourceModule> SourceModule::clone() const {
  std::string bytecode;
  llvm::raw_string_ostream os(bytecode);
  BytecodeWriterConfig config;
  config.setElideResourceDataFlag();
  if (Error error =
          collectErrors([&] { return writeBytecodeToFile(get(), os, config); }))
    return error;
  SourceModule result(context->getDialectRegistry());
  if (Error error = result.read(bytecode, "<bytecode>"))
    return error;
  shareBlobs(context.get(), result.context.get(), sharedBlobs);
  return result;
}

Error SourceModule::transform(function_ref<LogicalResult(ModuleOp)> change) {
  OwningOpRef<ModuleOp> changed = get().clone();
  if (Error error = collectErrors([&] { return change(*changed); }))
    return error;
  if (Error error = checkStopRequest())
    return error;
  module = std::move(changed);
  return Error::success();
}

Error SourceModule::runPasses(StringRef pipeline) {
  auto passes = PassManager::on<ModuleOp>(context.get());
  if (Error error = addTextualPipeline(passes, pipeline))
    return error;
  passes.addInstrumentation(std::make_unique<StopBetweenPasses>());
  if (Error error = transform([&](ModuleOp op) { return passes.run(op); }))
    return error;
  releaseUnusedBlobs(get());
  return Error::success();
}
