//===- Import.cpp - Reading a model in MLIR or ONNX -----------------------===//

#include "qops/Compiler/Import.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <cstdio>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Expected;
namespace sys = llvm::sys;

constexpr StringLiteral kImporter = "qops-import";

static llvm::ErrorOr<std::string> findImporter() {
  std::string self =
      sys::fs::getMainExecutable("", reinterpret_cast<void *>(&findImporter));
  auto beside = sys::findProgramByName(kImporter, sys::path::parent_path(self));
  return beside ? beside : sys::findProgramByName(kImporter);
}

/// Runs the importer, which writes to the open file `output`.
static Expected<SourceModule> import(StringRef path, StringRef importer,
                                     ArrayRef<std::string> sizes, int output) {
  std::string outputPath = "/dev/fd/" + std::to_string(output);
  std::optional<StringRef> redirects[] = {std::nullopt, outputPath,
                                          std::nullopt};
  SmallVector<std::string> words = {importer.str(), "--emit-bytecode"};
  for (const std::string &size : sizes)
    words.push_back("--size=" + size);
  words.append({"--", path.str()});
  std::string problem;
  int status =
      sys::ExecuteAndWait(importer, llvm::to_vector_of<StringRef>(words),
                          std::nullopt, redirects, 0, 0, &problem);
  if (status != 0)
    return createStringError(importer + " could not import " + path +
                             (problem.empty() ? "" : ": ") + problem);
  return SourceModule::parseFile(outputPath, path);
}

Expected<SourceModule> qops::readModel(StringRef path,
                                       ArrayRef<std::string> sizes) {
  if (!isOnnx(path) && !sizes.empty())
    return createStringError("--size works only with an .onnx file");
  if (!isOnnx(path))
    return SourceModule::parseFile(path);
  if (std::error_code error = sys::fs::access(path, sys::fs::AccessMode::Exist))
    return createStringError(path + ": " + error.message());
  llvm::ErrorOr<std::string> importer = findImporter();
  if (!importer)
    return createStringError(
        path +
        " needs qops-import, which is neither beside this tool nor on "
        "PATH; type `pip install .` in the qops source folder to get it");

  // This file has no name, so nothing is left if we are killed.
  std::unique_ptr<FILE, int (*)(FILE *)> output(std::tmpfile(), std::fclose);
  if (!output)
    return llvm::createFileError("a temporary file", llvm::errnoAsErrorCode());
  return import(path, *importer, sizes, fileno(output.get()));
}
