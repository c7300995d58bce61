//===- qops-filecheck.cpp - FileCheck, for a machine without LLVM ---------===//
//
// LLVM has the matching in a library, but not the program around it.
//
//===----------------------------------------------------------------------===//

#include "llvm/FileCheck/FileCheck.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace llvm;

namespace {
enum Status { Matched = 0, Mismatched = 1, CannotCheck = 2 };

enum class Dump { Never, OnFailure, Always };

struct Options {
  cl::OptionCategory group{"qops options"};
  cl::cat category{group};
  cl::opt<std::string> checks{cl::Positional, cl::Required,
                              cl::desc("<file of checks>"), category};
  cl::opt<std::string> input{"input-file", cl::init("-"), category,
                             cl::desc("Check this, not the standard input")};
  cl::list<std::string> prefixes{"check-prefixes", cl::CommaSeparated, category,
                                 cl::desc("Use these in place of CHECK")};
  cl::alias prefix{"check-prefix", cl::aliasopt(prefixes), cl::CommaSeparated,
                   cl::NotHidden, cl::desc("The same as --check-prefixes")};
  cl::list<std::string> comments{"comment-prefixes", cl::CommaSeparated,
                                 category,
                                 cl::desc("Use these in place of COM and RUN")};
  cl::list<std::string> forbidden{
      "implicit-check-not", cl::value_desc("PATTERN"), category,
      cl::desc("Fail if this is anywhere that no check matches")};
  cl::list<std::string> defines{"D", cl::AlwaysPrefix, category,
                                cl::value_desc("NAME=VALUE"),
                                cl::desc("Define a variable")};
  cl::opt<bool> strictWhitespace{"strict-whitespace", category,
                                 cl::desc("Match each space and tab")};
  cl::opt<bool> ignoreCase{"ignore-case", category,
                           cl::desc("Match upper and lower case alike")};
  cl::opt<bool> fullLines{"match-full-lines", category,
                          cl::desc("Make each check match a whole line")};
  cl::opt<bool> allowEmpty{"allow-empty", category,
                           cl::desc("Accept an empty input")};
  cl::opt<bool> allowUnused{"allow-unused-prefixes", category,
                            cl::desc("Accept a prefix that no check has")};
  cl::opt<bool> scopeVariables{
      "enable-var-scope", category,
      cl::desc("Forget variables without a $ at each CHECK-LABEL")};
  cl::opt<bool> verbose{"v", category, cl::desc("Show each match")};
  cl::opt<Dump> dump{
      "dump-input", cl::init(Dump::Never), category,
      cl::desc("When to show the input"),
      cl::values(clEnumValN(Dump::Never, "never", "Never (the default)"),
                 clEnumValN(Dump::OnFailure, "fail", "If a check fails"),
                 clEnumValN(Dump::Always, "always", "Always"))};
};
} // namespace

static FileCheckRequest getRequest(const Options &options) {
  FileCheckRequest request;
  append_range(request.CheckPrefixes, options.prefixes);
  append_range(request.CommentPrefixes, options.comments);
  append_range(request.ImplicitCheckNot, options.forbidden);
  append_range(request.GlobalDefines, options.defines);
  request.NoCanonicalizeWhiteSpace = options.strictWhitespace;
  request.IgnoreCase = options.ignoreCase;
  request.MatchFullLines = options.fullLines;
  request.AllowEmptyInput = options.allowEmpty;
  request.AllowUnusedPrefixes = options.allowUnused;
  request.EnableVarScope = options.scopeVariables;
  request.Verbose = options.verbose;
  return request;
}

/// Adds the file to `sources`, in the form that `checker` matches.
static std::optional<StringRef> readFile(StringRef path, FileCheck &checker,
                                         SourceMgr &sources) {
  auto file = MemoryBuffer::getFileOrSTDIN(path, /*IsText=*/true);
  if (!file) {
    WithColor::error() << path << ": " << file.getError().message() << '\n';
    return std::nullopt;
  }
  SmallString<0> storage;
  std::unique_ptr<MemoryBuffer> canonical =
      MemoryBuffer::getMemBufferCopy(checker.CanonicalizeFile(**file, storage),
                                     (*file)->getBufferIdentifier());
  StringRef text = canonical->getBuffer();
  sources.AddNewSourceBuffer(std::move(canonical), SMLoc());
  return text;
}

static void printNumbered(StringRef text) {
  for (unsigned number = 1; !text.empty(); ++number) {
    auto [line, rest] = text.split('\n');
    errs() << format("%5u: ", number) << line << '\n';
    text = rest;
  }
}

static Status check(const Options &options) {
  FileCheck checker(getRequest(options));
  if (!checker.ValidateCheckPrefixes())
    return CannotCheck;
  SourceMgr sources;
  std::optional<StringRef> checks = readFile(options.checks, checker, sources);
  if (!checks || checker.readCheckFile(sources, *checks))
    return CannotCheck;
  std::optional<StringRef> input = readFile(options.input, checker, sources);
  if (!input)
    return CannotCheck;
  if (input->empty() && !options.allowEmpty) {
    WithColor::error() << "the input is empty; --allow-empty accepts that\n";
    return CannotCheck;
  }
  bool matches = checker.checkInput(sources, *input);
  if (options.dump == Dump::Always ||
      (options.dump == Dump::OnFailure && !matches))
    printNumbered(*input);
  return matches ? Matched : Mismatched;
}

extern "C" int qopsFileCheckMain(int argc, char **argv) {
  InitLLVM crashHandlers(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.group);
  cl::ParseCommandLineOptions(argc, argv,
                              "Checks a text against FileCheck's directives\n");
  return check(options);
}
