//===- Linker.cpp - From objects to a library -----------------------------===//

#include "Linker.h"

#include "Toolchain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ObjCopy/ConfigManager.h"
#include "llvm/ObjCopy/ObjCopy.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;
using namespace mlir::qops;

constexpr uint8_t kCudaArchive[] = {
#include "CudaArchive.inc"
};

constexpr struct {
  StringLiteral path, text;
} kCpuSources[] = {
#include "CpuSources.inc"
};

/// Links a shared library whose soname is `fileName`.
static Expected<std::string> linkShared(const Toolchain &toolchain,
                                        std::vector<std::string> arguments,
                                        StringRef fileName) {
  append_values(arguments, "-shared", "-o", toolchain.getPath("library.so"),
                "-Xlinker", ("-soname=" + fileName).str(),
                "-Wl,--exclude-libs,ALL,--gc-sections,--as-needed");
  // `--as-needed` drops those of these three that the code does not call. A
  // cross compiler without a C library leaves its symbols to the program that
  // loads the library.
  if (toolchain.hasLibc())
    append_values(arguments, "-Wl,-z,defs", "-lm", "-ldl", "-lpthread");
  else
    arguments.emplace_back("-nostdlib");
  if (Error error = toolchain.run(arguments))
    return error;
  return toolchain.read("library.so");
}

Expected<std::string> mlir::qops::link(const CudaLibrary &library,
                                       StringRef fileName) {
  Toolchain toolchain;
  if (Error error = toolchain.open(Triple(sys::getProcessTriple())))
    return error;
  if (Error error = toolchain.write("module.o", library.object))
    return error;
  if (Error error =
          toolchain.write("qops.a", toStringRef(ArrayRef(kCudaArchive))))
    return error;
  return linkShared(
      toolchain,
      {"-s", toolchain.getPath("module.o"), toolchain.getPath("qops.a")},
      fileName);
}

/// Whether the library's code packs weights at run time with GroupWeights.c.
static Expected<bool> groupsWeights(const CpuLibrary &library) {
  for (StringRef bytes : library.objects) {
    auto object = object::ObjectFile::createObjectFile({bytes, "module.o"});
    if (!object)
      return object.takeError();
    for (const object::SymbolRef &symbol : (*object)->symbols())
      if (cantFail(symbol.getName()).starts_with("_mlir_ciface_qopsGroup"))
        return true;
  }
  return false;
}

/// Writes the CPU runtime's sources, and two files that include all of them:
/// grouping.c for the code that groups weights, and runtime.c for the rest.
static Error writeRuntimeSources(const Toolchain &toolchain) {
  std::string runtime, grouping;
  for (const auto &[path, text] : kCpuSources) {
    if (Error error = toolchain.write(path, text))
      return error;
    bool isGrouping =
        path.contains("/Packing/") || path.ends_with("/GroupWeights.c");
    if (path.ends_with(".c"))
      (isGrouping ? grouping : runtime) +=
          ("#include \"" + path + "\"\n").str();
  }
  if (Error error = toolchain.write("grouping.c", grouping))
    return error;
  return toolchain.write("runtime.c", runtime);
}

static std::vector<std::string> getRuntimeFlags(const Toolchain &toolchain,
                                                const Triple &triple) {
  return {"-I" + toolchain.getPath("include"), "-I" + toolchain.getPath("lib"),
          "-std=gnu11", "-fPIC", "-ffp-contract=off", "-fvisibility=hidden",
          "-ffunction-sections", "-fno-lto",
          // Fortified calls would tie the object to one C library.
          "-U_FORTIFY_SOURCE",
          // Either keeps the functions of Math.c from calling themselves. The
          // second also selects GlibcAbi.h.
          toolchain.hasLibc() ? "-fno-builtin" : "-ffreestanding",
          // Whatever `CC` asks for, this code runs before the CPU is known.
          triple.isX86() ? "-march=x86-64" : "-mno-outline-atomics"};
}

/// Compiles the CPU runtime, and joins it with the library's objects into one.
static Expected<std::string> joinWithRuntime(const Toolchain &toolchain,
                                             const CpuLibrary &library) {
  if (Error error = writeRuntimeSources(toolchain))
    return error;
  const std::vector<std::string> flags =
      getRuntimeFlags(toolchain, Triple(library.triple));
  std::vector<std::string> join = flags;
  append_values(join, "-O1", "-r", "-nostdlib", "-o",
                toolchain.getPath("joined.o"), toolchain.getPath("runtime.c"));
  for (auto [index, object] : enumerate(library.objects)) {
    std::string name = "module" + std::to_string(index) + ".o";
    if (Error error = toolchain.write(name, object))
      return error;
    join.push_back(toolchain.getPath(name));
  }

  // Grouping must be vectorized to be fast, which is slow to compile.
  Expected<bool> needsGrouping = groupsWeights(library);
  if (!needsGrouping)
    return needsGrouping.takeError();
  if (*needsGrouping) {
    std::vector<std::string> compile = flags;
    append_values(compile, "-O2", "-ftree-vectorize", "-c", "-o",
                  toolchain.getPath("grouping.o"),
                  toolchain.getPath("grouping.c"));
    if (Error error = toolchain.run(compile))
      return error;
    join.push_back(toolchain.getPath("grouping.o"));
  }
  if (Error error = toolchain.run(join))
    return error;
  return toolchain.read("joined.o");
}

/// Makes every other symbol local, so that a program can link several objects.
static Expected<std::string> keepOnly(ArrayRef<std::string> exports,
                                      StringRef joined) {
  objcopy::ConfigManager config;
  auto add = [](objcopy::NameMatcher &names, StringRef name) {
    cantFail(names.addMatcher(objcopy::NameOrPattern::create(
        name, objcopy::MatchStyle::Literal, {})));
  };
  for (StringRef name : exports)
    add(config.Common.SymbolsToKeepGlobal, name);
  // A linker would drop our copy of a COMDAT that the program has too.
  add(config.Common.ToRemove, ".group");

  auto object = object::ObjectFile::createObjectFile({joined, "joined.o"});
  if (!object)
    return object.takeError();
  std::string result;
  raw_string_ostream os(result);
  if (Error error = objcopy::executeObjcopyOnBinary(config, **object, os))
    return error;
  return result;
}

Expected<std::string> mlir::qops::link(const CpuLibrary &library,
                                       StringRef fileName) {
  Toolchain toolchain;
  if (Error error = toolchain.open(Triple(library.triple)))
    return error;
  Expected<std::string> joined = joinWithRuntime(toolchain, library);
  if (!joined)
    return joined;
  Expected<std::string> object = keepOnly(library.exports, *joined);
  if (!object || fileName.ends_with(".o"))
    return object;
  if (Error error = toolchain.write("library.o", *object))
    return error;
  return linkShared(toolchain, {toolchain.getPath("library.o")}, fileName);
}
