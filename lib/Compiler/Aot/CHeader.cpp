//===- CHeader.cpp - The header of a library ------------------------------===//

#include "CInterface.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::formatv;
using Kind = CFunction::Kind;

/// In quotes and with escapes, so that it cannot end or continue a comment.
static std::string quote(StringRef name) {
  std::string quoted = "\"";
  llvm::raw_string_ostream os(quoted);
  llvm::printEscapedString(name, os);
  return quoted + '"';
}

/// One line for each input of `kind`, and each output.
static void printParts(raw_ostream &os, const CInterface &interface,
                       Kind kind) {
  size_t width = 0;
  for (const auto &part : llvm::concat<const CInterface::Part>(
           interface.inputs, interface.outputs))
    width = std::max(width, part.name.size());

  auto print = [&](const CInterface::Part &part, const ArraySpec &spec,
                   bool isInput, size_t index) {
    os << "///   " << llvm::left_justify(part.name, width)
       << (isInput ? "  input " : "  output ") << index << ": "
       << getName(spec.dtype);
    if (spec.isScalar) {
      os << (interface.device == CInterface::Device::Cuda ? ", on the host"
                                                          : "")
         << (part.meaning.empty() ? "" : ", ") << part.meaning << '\n';
      return;
    }
    os << '[';
    llvm::interleaveComma(llvm::enumerate(spec.shape), os, [&](auto size) {
      if (ShapedType::isStatic(size.value()))
        os << size.value();
      else
        os << (isInput ? part.getSizeName(size.index()) : "?");
    });
    os << ']' << (part.meaning.empty() ? "" : ", ") << part.meaning << '\n';
  };
  for (auto [index, spec] : llvm::enumerate(interface.signature.inputs))
    if (spec.isConstant == (kind == Kind::Prepare))
      print(interface.inputs[index], spec, /*isInput=*/true, index);
  if (kind == Kind::Run)
    for (auto [index, spec] : llvm::enumerate(interface.signature.outputs))
      print(interface.outputs[index], spec, /*isInput=*/false, index);
}

static void printComment(raw_ostream &os, const CInterface &interface,
                         Kind kind) {
  std::string name = "@" + quote(interface.signature.name);
  bool isCuda = interface.device == CInterface::Device::Cuda;
  switch (kind) {
  case Kind::Run:
    os << "/// Runs " << name << ".\n";
    if (interface.signature.countCaches() != 0)
      os << "/// It appends to each cache in place. A failure, as when a cache "
            "is full, sets no\n/// length. A cache may overlap nothing"
         << (isCuda ? ", and is aligned to 16 bytes.\n" : ".\n");
    return printParts(os, interface, kind);
  case Kind::Shapes:
    os << "/// Gives the shapes of the outputs of " << name
       << " for these inputs.\n/// A shape that is not wanted may be null.\n"
       << (interface.dependsOnData
               ? "/// They may depend on data, so this runs the function.\n"
               : "/// It reads no tensor, so their pointers may be null "
                 "too.\n");
    return;
  case Kind::WorkspaceSize:
    os << "/// Gives the bytes of workspace that " << name
       << " needs for these inputs.\n"
       << (interface.dependsOnData
               ? "/// That may depend on data, so this runs the function.\n"
               : "/// It reads no tensor, so their pointers may be null.\n");
    return;
  case Kind::Prepare:
    os << "/// Checks and packs the constant inputs of " << name
       << (isCuda ? ", and waits for\n/// that." : ".\n///")
       << " Any number of calls may share the result, which does not refer to "
          "them.\n";
    return printParts(os, interface, kind);
  case Kind::Release:
    os << "/// Accepts null."
       << (isCuda ? " Calls that have returned may still be queued.\n" : "\n");
    return;
  case Kind::Target:
    llvm_unreachable("it is no function's");
  }
}

static void printFunctions(raw_ostream &os, const CInterface &interface) {
  if (interface.takesPrepared())
    os << formatv("typedef struct {0} {0};\n\n", interface.getPreparedType());
  for (const CFunction &function : interface.getFunctions()) {
    printComment(os, interface, function.kind);
    os << (function.kind == Kind::Release ? "void " : "const char *")
       << function.symbol << '(';
    llvm::ListSeparator comma(",");
    for (const CFunction::Parameter &parameter : function.parameters)
      os << comma << "\n    " << parameter.declaration;
    os << ");\n\n";
  }
}

// qops-compile replaces only a header that begins as these two do.

/// {0} is the chip.
constexpr char kCudaIntroduction[] =
    R"(// The functions of a library that qops-compile wrote for CUDA GPUs from {0} on.
//
// - A function returns null, or a message about what went wrong; its outputs
//   are then undefined. The message lasts until the thread's next call.
// - A tensor is dense and row-major, in device memory that is the caller's. An
//   output that is not aligned to 16 bytes or overlaps an input costs a copy,
//   as does an input that is not so aligned.
// - `stream` is a CUstream or a cudaStream_t; null is the default stream. Work
//   is queued there, in the thread's current context, or else in the primary
//   context of device 0. A call waits only if it checks or reads device data.
// - Any number of threads may call at once.
)";

/// {0} is the targets.
constexpr char kCpuIntroduction[] =
    R"(// The functions of a library that qops-compile wrote for {0}.
//
// - A function returns null, or a message about what went wrong; its outputs
//   are then undefined. The message lasts until the thread's next call.
// - A tensor is dense and row-major, in memory that is the caller's and aligned
//   for its elements. An output may not overlap another tensor.
// - `workspace` is scratch memory of the caller's, at any address. It may be
//   null if no bytes are needed. A call allocates nothing.
// - `threads` may be null, for the calling thread alone.
// - Any number of threads may call at once, each with a workspace of its own.
)";

/// {0} is the symbol of `getTargetSymbol`.
constexpr char kCpuDeclarations[] = R"(#ifndef QOPS_THREADS_DEFINED
#define QOPS_THREADS_DEFINED
/// Who shares the work of a call.
typedef struct qops_threads {{
  /// How many threads, the calling one included.
  int count;
  /// Calls `task(closure, index)` for each index in `[0, tasks)`, in any order
  /// and on any threads, and returns when all are done. If it is null, the
  /// library starts threads of its own, which help one call at a time.
  void (*parallel_for)(void *pool, int64_t tasks,
                       void (*task)(void *closure, int64_t index),
                       void *closure);
  /// Passed to `parallel_for`.
  void *pool;
} qops_threads;
#endif

/// The target that was chosen for this machine when the library was loaded.
/// Null if there is none; every other function then says why.
const char *{0}(void);

)";

/// {0} is the prefix of the library's names, and {1} more includes.
constexpr char kHeaderStart[] = R"(
#ifndef QOPS_LIBRARY_{0}_H
#define QOPS_LIBRARY_{0}_H

#include <stdbool.h>
{1}#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

)";

/// Ends `header`, which has declared the names in `taken`.
static llvm::Expected<std::string>
finishHeader(std::string header, ArrayRef<CInterface> interfaces,
             ArrayRef<std::string> taken = {}) {
  llvm::raw_string_ostream os(header);
  llvm::StringMap<std::string> owners;
  for (const std::string &name : taken)
    owners[name] = "the library";
  for (const CInterface &interface : interfaces) {
    SmallVector<std::string> names;
    for (const CFunction &function : interface.getFunctions())
      names.push_back(function.symbol);
    if (interface.takesPrepared())
      names.push_back(interface.getPreparedType());
    std::string function = "@" + quote(interface.signature.name);
    for (const std::string &name : names)
      if (auto [other, isNew] = owners.try_emplace(name, function); !isNew)
        return llvm::createStringError(Twine(other->second) + " and " +
                                       function + " both need the C name " +
                                       name + "; rename one of them");
    printFunctions(os, interface);
  }
  os << "#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
  return header;
}

llvm::Expected<std::string>
qops::writeCudaHeader(StringRef library, StringRef chip,
                      ArrayRef<CInterface> interfaces) {
  return finishHeader(
      formatv(kCudaIntroduction, chip).str() +
          formatv(kHeaderStart, getSymbolPrefix(library), "").str(),
      interfaces);
}

llvm::Expected<std::string>
qops::writeCpuHeader(StringRef library, StringRef targets,
                     ArrayRef<CInterface> interfaces) {
  std::string target = getTargetSymbol(library);
  return finishHeader(formatv(kCpuIntroduction, targets).str() +
                          formatv(kHeaderStart, getSymbolPrefix(library),
                                  "#include <stddef.h>\n")
                              .str() +
                          formatv(kCpuDeclarations, target).str(),
                      interfaces, {target, "qops_threads"});
}
