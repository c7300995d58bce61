//===- SavedFunction.cpp - A compiled function in a file of the user's ----===//
//
// The file is an `Image` whose label says what can run it:
//
//   x86_64 avx2
//   x86_64 cuda sm_80
//
// ## Saved files
//
// A file holds the machine code, the packed weights, the names of the inputs
// and outputs, and the messages of run-time errors. It does not hold the number
// of threads, or what `prepare` made. The target `reference` has no code to
// save.
//
// Loading refuses a file that is damaged, that this machine cannot run, or
// whose format is newer than this version's. The file's first line has the
// format's number. Version 0.1.0 wrote format 1, in which arrays have no names,
// `int8` inputs take `uint8` too, and errors do not give the values at fault.
//
//===----------------------------------------------------------------------===//

#include "Backends.h"
#include "Image.h"
#include "qops/Files/AtomicFile.h"
#include "qops/Files/OutputNames.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Even a function for CUDA has code for the host.
static std::string getHostArchitecture() {
  return llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str();
}

Error qops::saveImage(const Image &image, StringRef target, StringRef chip,
                      StringRef path) {
  std::string label = (getHostArchitecture() + " " + target + " " + chip).str();
  if (Error error = checkExtension(path, ".qops"))
    return error;
  return replaceFile(path, [&](raw_ostream &os) {
    image.write(os, StringRef(label).rtrim());
  });
}

static Expected<std::unique_ptr<Executable>> linkSaved(StringRef bytes,
                                                       int threads) {
  Expected<StringRef> label = Image::readLabel(bytes);
  if (!label)
    return label.takeError();
  auto [architecture, rest] = label->split(' ');
  auto [target, chip] = rest.split(' ');
  if (architecture != getHostArchitecture())
    return createStringError("the function was compiled on " + architecture +
                             ", but this machine is " + getHostArchitecture());
  CompileOptions options;
  options.target = target;
  options.chip = chip;
  options.threads = threads;
  Expected<std::unique_ptr<Backend>> backend = createBackend(options);
  if (!backend)
    return backend.takeError();
  Expected<Image> image = Image::read(bytes, *label);
  if (!image)
    return image.takeError();
  return (*backend)->link(std::move(*image));
}

Expected<std::unique_ptr<Executable>> Executable::loadFile(StringRef path,
                                                           int threads) {
  // These flags keep it from being mapped, and changing after it was checked.
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return createStringError(path + ": " + file.getError().message());
  auto executable = linkSaved((*file)->getBuffer(), threads);
  if (!executable)
    return createStringError(path + ": " + toString(executable.takeError()));
  return executable;
}
