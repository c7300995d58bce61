//===- OutputNames.cpp - Names that an output may not have ----------------===//

#include "qops/Files/OutputNames.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace llvm;

/// Those of models, arrays, programs and archives.
constexpr StringLiteral kWellKnownExtensions[] = {
    ".a",   ".c",      ".cpp",  ".csv",       ".gguf",   ".gz",
    ".h",   ".json",   ".ll",   ".mlir",      ".mlirbc", ".npy",
    ".npz", ".o",      ".onnx", ".onnx_data", ".pb",     ".pkl",
    ".pt",  ".ptx",    ".py",   ".qops",      ".s",      ".safetensors",
    ".so",  ".tflite", ".yaml", ".zip"};

Error mlir::qops::checkExtension(StringRef path, StringRef extension) {
  std::string given = sys::path::extension(path).lower();
  if (given == extension || !is_contained(kWellKnownExtensions, given))
    return Error::success();
  return createStringError(path + " cannot be written: it would hold no " +
                           given + " file; give a name that ends in " +
                           extension);
}

/// Neither need exist yet.
static bool isSameFile(const std::string &lhs, const std::string &rhs) {
  if (sys::fs::exists(lhs))
    return sys::fs::is_regular_file(lhs) && sys::fs::equivalent(lhs, rhs);
  std::error_code problem;
  auto resolve = [&](const std::string &path) {
    return weakly_canonical(std::filesystem::path(".") / path, problem);
  };
  return resolve(lhs) == resolve(rhs) && !problem;
}

Error mlir::qops::checkDistinct(ArrayRef<std::string> outputs,
                                ArrayRef<std::string> inputs) {
  auto refuse = [](StringRef output, StringRef role, StringRef other) {
    return createStringError(output + " cannot be written: it is also the " +
                             role + " " + other);
  };
  for (auto [index, output] : enumerate(outputs)) {
    for (const std::string &input : inputs)
      if (sys::fs::exists(input) && isSameFile(input, output))
        return refuse(output, "input", input);
    for (const std::string &other : outputs.take_front(index))
      if (isSameFile(other, output))
        return refuse(output, "output", other);
  }
  return Error::success();
}
