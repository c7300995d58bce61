//===- qops-compile.cpp - Compiles a module ahead of time -----------------===//

#include "Linker.h"
#include "qops/Compiler/Assembly.h"
#include "qops/Compiler/CommandLine.h"
#include "qops/Compiler/CompileOptions.h"
#include "qops/Compiler/CpuLibrary.h"
#include "qops/Compiler/CudaLibrary.h"
#include "qops/Compiler/Import.h"
#include "qops/Compiler/Tuner.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "qops/Files/AtomicFile.h"
#include "qops/Files/OutputNames.h"
#include "qops/Files/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::qops;

namespace {
struct Options {
  cl::cat category{getToolCategory()};
  cl::opt<std::string> input{cl::Positional, cl::Required,
                             cl::desc("FILE.mlir or FILE.onnx"), category};
  cl::list<std::string> sizes{
      "size", cl::value_desc("NAME=NUMBER"), category,
      cl::desc("Fix a symbolic size of an ONNX model's inputs")};
  cl::opt<std::string> output{
      "o", cl::Required, cl::value_desc("OUT"),
      cl::desc(
          "The file to write: OUT.so with OUT.h; for a CPU also OUT.o with "
          "OUT.h, or OUT.s; for cuda OUT.ptx; - prints the assembly or PTX"),
      category};
  cl::opt<std::string> target{
      "target", cl::init("host"),
      cl::desc("The CPU to generate code for, or cuda. A library can hold "
               "several CPUs, as in avx2,avx512-vnni"),
      category};
  cl::opt<bool> prepack{
      "prepack",
      cl::desc(
          "Never leave packing the weights for when a CPU library is loaded"),
      category};
  cl::opt<bool> caches{
      "caches", category,
      cl::desc(
          "Append to a decoder's caches in place, in the caller's buffers")};
  cl::opt<std::string> chip{
      "chip", cl::init(CudaChip::kDefaultName.str()),
      cl::desc("The oldest GPU that the code runs on (default: sm_80)"),
      category};
  cl::opt<bool> dp4a{"dp4a",
                     cl::desc("Use dp4a in place of tensor cores for convs"),
                     category};
  cl::opt<bool> reorderSums{
      "reorder-sums", category,
      cl::desc("Allow float sums in any order, and so on the tensor cores")};
  cl::opt<bool> tune{
      "tune", category,
      cl::desc("First time the schedules of each layer that the tuning file "
               "lacks on the GPU, and add the fastest to it")};
  cl::opt<std::string> tuning{
      "tuning", cl::value_desc("FILE"), category,
      cl::desc("Take a GPU's schedules from this file (default with --tune: "
               "qops-tuning.txt)")};
};
} // namespace

/// How every release begins a header.
constexpr StringLiteral kHeaderOpening =
    "// The functions of a library that qops-compile wrote for ";

static bool isLibrary(StringRef path) {
  return path.ends_with(".so") || path.ends_with(".o");
}

static Error checkOptions(const Options &options) {
  StringRef path = options.output;
  if (options.prepack && (options.target == kCudaTarget || !isLibrary(path)))
    return createStringError("--prepack is only for a CPU's .so or .o");
  if (options.target == kCudaTarget) {
    if (path == "-" || path.ends_with(".ptx") || path.ends_with(".so"))
      return Error::success();
    return createStringError("cannot write '" + path +
                             "': for cuda, give a name that ends in .so or "
                             ".ptx, or - for standard output");
  }
  for (StringRef target : split(options.target, ',')) {
    if (target == kCudaTarget)
      return createStringError("cuda cannot share a file with other targets");
    if (target == kCudaSimTarget || target == kReferenceTarget)
      return createStringError(
          "'" + target + "' is only for qops-run; give a CPU target or cuda");
  }
  if (options.chip.getNumOccurrences() != 0 || options.dp4a)
    return createStringError("--chip and --dp4a need --target cuda");
  if (options.tune || options.tuning.getNumOccurrences() != 0)
    return createStringError("--tune and --tuning need --target cuda");
  if (isLibrary(path))
    return Error::success();
  if (path != "-" && !path.ends_with(".s"))
    return createStringError("cannot write '" + path +
                             "': for a CPU, give a name that ends in .so, .o "
                             "or .s, or - for standard output");
  if (StringRef(options.target).contains(','))
    return createStringError("only a .so or a .o can hold several targets");
  return Error::success();
}

static std::string getHeaderPath(StringRef library) {
  return (library.rsplit('.').first + ".h").str();
}

/// Nobody names the header on the command line, so a file in its place may be
/// one that the user has not thought of.
static Error checkHeaderIsOurs(const std::string &path) {
  if (!sys::fs::is_regular_file(path))
    return Error::success();
  auto old = MemoryBuffer::getFile(path);
  if (!old)
    return createFileError(path, old.getError());
  if ((*old)->getBuffer().starts_with(kHeaderOpening))
    return Error::success();
  return createStringError(path +
                           " would be replaced by the library's header, but "
                           "qops-compile did not write it; move it, or give "
                           "the library another name");
}

static Error checkOutputs(const Options &options) {
  if (options.output == "-")
    return Error::success();
  if (!isLibrary(options.output))
    return checkDistinct(options.output.getValue(), options.input.getValue());
  std::string header = getHeaderPath(options.output);
  if (Error error =
          checkDistinct({options.output, header}, options.input.getValue()))
    return error;
  return checkHeaderIsOurs(header);
}

static Error writeText(StringRef path, Expected<std::string> text) {
  if (!text)
    return text.takeError();
  if (path != "-")
    return replaceFile(path, *text);
  outs() << *text;
  return Error::success();
}

template <typename Library>
static Error writeLibrary(StringRef path, Expected<Library> library) {
  if (!library)
    return library.takeError();
  Expected<std::string> linked = link(*library, sys::path::filename(path));
  if (!linked)
    return linked.takeError();
  AtomicFileSet files;
  if (Error error = files.write(path, *linked,
                                /*isExecutable=*/path.ends_with(".so")))
    return error;
  if (Error error = files.write(getHeaderPath(path), library->header))
    return error;
  return files.commit();
}

/// A cache changes a library's parameters, so the user has to ask for it.
static Error findCaches(const Options &options, SourceModule &source) {
  if (options.caches)
    return source.runPasses("qops-find-caches");
  for (auto function : source.get().getOps<mlir::func::FuncOp>())
    if (isLibrary(options.output) && !findUnmarkedCaches(function).empty())
      errs() << "note: @" << function.getName()
             << " copies its caches on each call; --caches keeps them in "
                "place\n";
  return Error::success();
}

/// `text` is as below.
static Error writeForCuda(const Options &options, SourceModule source,
                          StringRef name, StringRef text,
                          const CudaChip &chip) {
  if (options.tuning.getNumOccurrences() != 0 && options.tuning.empty())
    return createStringError("--tuning is empty, expected the path of a file");
  CompileOptions cuda;
  cuda.target = kCudaTarget;
  cuda.chip = chip.name;
  cuda.dp4a = options.dp4a;
  cuda.reorderSums = options.reorderSums;
  cuda.tune = options.tune;
  cuda.tuning = options.tuning;
  if (cuda.tune)
    if (Error error = tuneLayers(source, cuda))
      return error;
  std::string tuning = cuda.getTuningPath();
  StringRef path = options.output;
  if (!isLibrary(path))
    return writeText(path, compileToPtx(std::move(source), chip, cuda.dp4a,
                                        cuda.reorderSums, tuning));
  return writeLibrary(path, CudaLibrary::compile(std::move(source), chip,
                                                 cuda.dp4a, name, text,
                                                 cuda.reorderSums, tuning));
}

/// `text` is what `source` was parsed from, if anything.
static Error write(const Options &options, SourceModule source, StringRef text,
                   const CudaChip &chip) {
  if (Error error = findCaches(options, source))
    return error;
  StringRef path = options.output;
  StringRef name = sys::path::filename(path).rsplit('.').first;
  if (options.target == kCudaTarget)
    return writeForCuda(options, std::move(source), name, text, chip);
  if (!isLibrary(path))
    return writeText(path,
                     compileToAssembly(std::move(source), options.target));
  CpuLibrary::Options cpu{{}, options.prepack};
  for (StringRef target : split(options.target, ','))
    cpu.targets.push_back(target.str());
  return writeLibrary(path,
                      CpuLibrary::compile(std::move(source), cpu, name, text));
}

static Error compile(const Options &options) {
  if (Error error = checkOptions(options))
    return error;
  if (Error error = checkOutputs(options))
    return error;
  Expected<CudaChip> chip = CudaChip::lookup(options.chip);
  if (!chip)
    return chip.takeError();
  if (isOnnx(options.input) || !options.sizes.empty()) {
    Expected<SourceModule> source = readModel(options.input, options.sizes);
    return source ? write(options, std::move(*source), "", *chip)
                  : source.takeError();
  }
  auto file = MemoryBuffer::getFileOrSTDIN(options.input);
  if (!file)
    return createStringError(options.input + ": " + file.getError().message());
  // The header takes the names of arguments from the text that was parsed.
  StringRef text, name = (*file)->getBufferIdentifier();
  std::string storage;
  if (Error error =
          decodeText((*file)->getBuffer(), name, storage).moveInto(text))
    return error;
  auto source = SourceModule::parse(text, name);
  return source ? write(options, std::move(*source), text, *chip)
                : source.takeError();
}

/// The end of `--help`, which is also a part of the manual.
constexpr StringLiteral kDetails = R"text(
It compiles every public function, for any target, whether or not this machine
runs it. It never replaces a header that it did not write.

A `.so` or `.o` takes a C compiler: the one in `CC`, or else `cc`, `gcc` or
`clang`. For Arm on an x86 machine that is `aarch64-linux-gnu-gcc`, or `clang`
with `lld`, which need no Arm headers or libraries. An Arm machine can compile
for x86 likewise.
)text";

extern "C" int qopsCompileMain(int argc, char **argv) {
  Options options;
  cl::extrahelp details(kDetails);
  return runTool(argc, argv,
                 "Compiles a qops module to a library, assembly or PTX\n",
                 [&] { return compile(options); });
}
