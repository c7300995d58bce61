//===- qops-run.cpp - Compiles a function and runs it on .npy files -------===//

#include "Benchmark.h"
#include "NamedArrays.h"
#include "Outputs.h"
#include "Profile.h"
#include "RandomInputs.h"
#include "Verify.h"
#include "mlir/AsmParser/AsmParser.h"
#include "qops/Compiler/CommandLine.h"
#include "qops/Compiler/Import.h"
#include "qops/CudaSim/Counters.h"
#include "qops/Dialect/IR/UnusedBlobs.h"
#include "qops/Reference/Npy.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::cat category{getToolCategory()};
  cl::opt<std::string> file{cl::Positional, cl::Required,
                            cl::desc("FILE.mlir or FILE.onnx"), category};
  cl::list<std::string> sizes{
      "size", cl::value_desc("NAME=NUMBER"), category,
      cl::desc("Fix a symbolic size of an ONNX model's inputs")};

  cl::opt<std::string> target{
      "target", cl::init("host"), category,
      cl::desc("The CPU to generate code for, `reference`, `cuda`, or "
               "`cuda-sim` to execute the CUDA kernels on the CPU")};
  cl::opt<std::string> chip{
      "chip", category,
      cl::desc("The GPU to generate code for (default: the device's own, or "
               "sm_80 on cuda-sim)")};
  cl::opt<bool> dp4a{"dp4a", category,
                     cl::desc("Put every quantized conv on NCHW4 and dp4a")};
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
  cl::opt<std::string> entry{
      "entry", category,
      cl::desc("The function to run (default: main, or the only public one)")};
  cl::opt<int> threads{
      "threads", category,
      cl::desc("The most threads to use (default: every usable CPU)")};
  cl::opt<bool> emulate{
      "emulate", category,
      cl::desc("Run the target's schedules in portable arithmetic")};

  cl::list<std::string> inputs{"input", cl::value_desc("[NAME=]FILE.npy"),
                               category,
                               cl::desc("The named or the next input array: a "
                                        "file, or a literal such as 'dense<[1, "
                                        "2]> : tensor<2xi8>'")};
  cl::list<std::string> outputs{"output", cl::value_desc("[NAME=]FILE.npy"),
                                category,
                                cl::desc("Where to write the named or the next "
                                         "output array (default: print them)")};
  cl::opt<bool> printRows{
      "print-rows", category,
      cl::desc("Print each row of an output after its index, for FileCheck")};

  cl::opt<bool> randomInputs{"random-inputs", category,
                             cl::desc("Make up valid inputs")};
  cl::opt<uint64_t> seed{"seed", category,
                         cl::desc("The seed of --random-inputs (default: 0)")};
  cl::opt<unsigned> dynamicSize{
      "dynamic-size", cl::init(16), category,
      cl::desc("The size of each ? in --random-inputs (default: 16)")};
  cl::list<std::string> shapes{
      "shape", cl::value_desc("N=AxB"), category,
      cl::desc("The shape in --random-inputs of a function argument, by number "
               "or name")};

  cl::opt<bool> verify{"verify", category,
                       cl::desc("Compare with the reference interpreter")};
  cl::opt<double> tolerance{
      "tolerance", cl::init(1e-4), category,
      cl::desc("The error that --verify allows after a float sum, relative to "
               "a tensor's largest value (default: none, or 1e-4 with "
               "--reorder-sums)")};
  cl::opt<bool> benchmark{"benchmark", category, cl::desc("Time the function")};
  cl::opt<bool> profile{
      "profile", category,
      cl::desc("Time each kernel; on cuda-sim, count what it does")};
};
} // namespace

/// Reads a `dense` attribute. Signless bytes take the sign of `spec`, if there
/// is one, so that the parser refuses a value that the input cannot hold.
static Expected<Tensor> readLiteral(StringRef literal, const ArraySpec *spec,
                                    MLIRContext *context) {
  std::string text = literal.rtrim().str();
  StringRef suffix = "i8>", start = text;
  if (spec && !spec->takesEitherSign &&
      (spec->dtype == DType::I8 || spec->dtype == DType::U8) &&
      start.consume_back(suffix) &&
      (start.ends_with("x") || start.ends_with("<")))
    text.insert(start.size(), spec->dtype == DType::U8 ? "u" : "s");

  std::string problem = "no array has such elements";
  ScopedDiagnosticHandler handler(
      context, [&](Diagnostic &diagnostic) { problem = diagnostic.str(); });
  auto value =
      dyn_cast_if_present<DenseElementsAttr>(parseAttribute(text, context));
  if (!value || !getDType(value.getElementType()))
    return createStringError(
        "--input '" + literal + "': " + problem +
        (text == literal.rtrim() ? "" : ", read as " + spec->str()));
  return Tensor::of(value);
}

static Expected<SmallVector<Tensor>> getRandomInputs(const Options &options,
                                                     const Signature &signature,
                                                     ModuleOp module) {
  Expected<SmallVector<Tensor>> tensors =
      makeRandomInputs(module.lookupSymbol<func::FuncOp>(signature.name),
                       {options.seed, options.dynamicSize, options.shapes});
  if (tensors)
    for (auto [tensor, spec] : llvm::zip_equal(*tensors, signature.inputs))
      if (spec.dtype == DType::U8)
        tensor =
            tensor.bitcast(getElementType(spec.dtype, module.getContext()));
  return tensors;
}

static Expected<SmallVector<Tensor>> readInputs(ArrayRef<std::string> inputs,
                                                const Signature &signature,
                                                MLIRContext *context) {
  SmallVector<Tensor> tensors;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    const ArraySpec *spec =
        index < signature.inputs.size() ? &signature.inputs[index] : nullptr;
    Expected<Tensor> tensor = StringRef(input).starts_with("dense<")
                                  ? readLiteral(input, spec, context)
                                  : readNpy(input, context);
    if (!tensor)
      return tensor.takeError();
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

/// Refuses a flag that would have no effect beside the others.
static Error checkFlagsApply(const Options &options) {
  bool isCuda =
      options.target == kCudaTarget || options.target == kCudaSimTarget;
  bool isCpu = !isCuda && options.target != kReferenceTarget;
  const struct {
    const cl::Option &flag;
    bool applies;
    StringRef needs;
  } rules[] = {
      {options.seed, options.randomInputs, "with --random-inputs"},
      {options.dynamicSize, options.randomInputs, "with --random-inputs"},
      {options.shapes, options.randomInputs, "with --random-inputs"},
      {options.tolerance, options.verify, "with --verify"},
      {options.tune, isCuda, "on cuda or cuda-sim"},
      {options.tuning, isCuda, "on cuda or cuda-sim"},
      {options.emulate, isCpu, "on a CPU target"},
      {options.profile, isCpu || options.target == kCudaSimTarget,
       "on a CPU target or cuda-sim"}};
  for (const auto &[flag, applies, needs] : rules)
    if (flag.getNumOccurrences() != 0 && !applies)
      return createStringError("--" + flag.ArgStr + " works only " + needs);
  if (options.randomInputs && !options.inputs.empty())
    return createStringError("give --input or --random-inputs, not both");
  return Error::success();
}

static Error checkPaths(StringRef model, ArrayRef<std::string> inputs,
                        ArrayRef<std::string> outputs) {
  std::vector<std::string> files = inputs.vec();
  files.push_back(model.str());
  return checkOutputPaths(outputs, files);
}

static Error checkOptions(const Options &options) {
  if (options.threads.getNumOccurrences() != 0 && options.threads == 0)
    return createStringError("--threads must be at least 1");
  if (!std::isfinite(options.tolerance) || options.tolerance < 0)
    return createStringError("--tolerance must be finite and at least 0");
  if (Error error = checkFlagsApply(options))
    return error;
  // Most mistakes show before the names are known, which takes a compilation.
  return checkPaths(options.file, options.inputs, options.outputs);
}

static std::optional<double> getTolerance(const Options &options) {
  if (options.reorderSums || options.tolerance.getNumOccurrences() != 0)
    return options.tolerance.getValue();
  return std::nullopt;
}

static Error run(const Options &options) {
  if (Error error = checkOptions(options))
    return error;
  Expected<SourceModule> source = readModel(options.file, options.sizes);
  if (!source)
    return source.takeError();
  CompileOptions compileOptions{options.target,  options.entry, options.threads,
                                options.emulate, options.chip,  options.dp4a};
  compileOptions.reorderSums = options.reorderSums;
  compileOptions.tune = options.tune;
  compileOptions.tuning = options.tuning;
  compileOptions.useCache = !hasUpstreamFlags();
  CompileOptions timedOptions = compileOptions;
  timedOptions.profile = options.profile && !compileOptions.isCuda();
  MLIRContext *context = source->get().getContext();
  auto executable = Executable::compile(*source, timedOptions, [&] {
    // Then the compiler can free each weight once it has packed it.
    if (!options.verify && !options.randomInputs && !options.profile)
      releaseBlobsExcept(context, {});
  });
  if (!executable)
    return executable.takeError();

  const Signature &signature = (*executable)->getSignature();
  std::vector<std::string> inputTexts, outputPaths;
  if (Error error = orderInputs(options.inputs, signature).moveInto(inputTexts))
    return error;
  if (Error error =
          orderOutputs(options.outputs, signature).moveInto(outputPaths))
    return error;
  if (Error error = checkPaths(options.file, inputTexts, outputPaths))
    return error;
  if (!outputPaths.empty() && outputPaths.size() != signature.outputs.size())
    return createStringError(
        llvm::formatv("@{0} needs {1} --output, but got {2}", signature.name,
                      signature.outputs.size(), outputPaths.size()));
  Expected<SmallVector<Tensor>> tensors =
      options.randomInputs ? getRandomInputs(options, signature, source->get())
                           : readInputs(inputTexts, signature, context);
  if (!tensors)
    return tensors.takeError();
  SmallVector<ArrayView> inputs = llvm::map_to_vector(*tensors, ArrayView::of);

  SmallVector<OwnedArray> outputs;
  std::vector<sim::LaunchProfile> launches;
  sim::profileLaunches(options.profile ? &launches : nullptr);
  Error failure = (*executable)->run(inputs, outputs);
  sim::profileLaunches(nullptr);
  if (failure)
    return failure;
  if (options.outputs.empty() || options.printRows)
    printOutputs(llvm::outs(), outputs, options.printRows,
                 /*briefly=*/options.verify || options.benchmark ||
                     options.profile);
  for (const sim::LaunchProfile &launch : launches)
    llvm::outs() << launch.describe() << '\n';
  if (timedOptions.profile)
    if (Error error = profile(llvm::outs(), **executable, inputs))
      return error;
  if (options.verify)
    if (Error error = verifyOutputs(llvm::outs(), *source, compileOptions,
                                    inputs, outputs, getTolerance(options)))
      return error;
  if (options.benchmark) {
    // Without the clock reads of a profile.
    if (timedOptions.profile)
      if (Error error = Executable::compile(*source, compileOptions)
                            .moveInto(*executable))
        return error;
    if (Error error = benchmark(llvm::outs(), **executable, inputs))
      return error;
    if (options.target == kCudaSimTarget)
      llvm::outs()
          << "that is the simulator's time, and says nothing of a GPU's\n";
  }
  if (options.outputs.empty())
    return Error::success();
  return writeOutputs(outputPaths, outputs, context);
}

/// The end of `--help`, which is also a part of the manual.
constexpr llvm::StringLiteral kDetails = R"text(
Give one `--input` and one `--output` for each boundary tensor: a
`!qops.dynamic` tensor is three arrays, and a scalar is an array of rank 0.
Arrays without a name fill the places that the named ones leave. An output that
is left out, or is `/dev/null`, is dropped. A `.npy` file may be of version 1 to
3, in Fortran order or big endian, and holds `bf16` as two plain bytes (`V2`).
With `--verify`, `--benchmark` or `--profile`, an output of over 256 elements
prints as `[...]`.

`--verify` wants the reference's bits, except that any NaN equals any other. On
a mismatch it names the first op that differs. With `--tolerance`, an integer
that follows from a float sum may differ by 1.

`--benchmark` prints the median and the fastest call of about half a second. It
packs `qops.constant` inputs beforehand. On a GPU the arrays stay on the device,
and each call is waited for. On `cuda-sim` the time is only the simulator's.

`--profile` prints the median time of each step, with its kernel and its layer.
The rate is in GOPS for a contraction, and otherwise in GB/s of the bytes read
and written. `(inline)` is an op that is too small to share among threads, and
`(outside kernels)` is the rest of a call.
)text";

extern "C" int qopsRunMain(int argc, char **argv) {
  // The shared LLVM library has taken this name, for link-time optimization.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  Options options;
  cl::extrahelp details(kDetails);
  return runTool(argc, argv, "Compiles a qops function and runs it\n",
                 [&] { return run(options); });
}
