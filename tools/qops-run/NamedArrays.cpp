//===- NamedArrays.cpp - --input and --output by name ---------------------===//

#include "NamedArrays.h"

#include "Outputs.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Expected;
using llvm::formatv;

/// Whether `value` starts with something that can only be meant as a name, and
/// is not a path that has a `=` in it.
static bool hasName(StringRef value) {
  auto [name, rest] = value.split('=');
  return !rest.empty() && !name.contains('/') && !llvm::sys::fs::exists(value);
}

/// Leaves the text of an array empty if nothing is given for it.
static Expected<std::vector<std::string>>
order(ArrayRef<std::string> values, ArrayRef<ArraySpec> specs, StringRef kind) {
  SmallVector<StringRef> names, unnamed;
  for (const ArraySpec &spec : specs)
    if (!spec.name.empty())
      names.push_back(spec.name);

  std::vector<std::string> texts(specs.size());
  for (StringRef value : values) {
    const ArraySpec *spec = llvm::find_if(specs, [&](const ArraySpec &spec) {
      return !spec.name.empty() && value.starts_with(spec.name + "=");
    });
    if (spec == specs.end() && !names.empty() && hasName(value))
      return createStringError(
          formatv("--{0} '{1}' names no {0}, expected one of '{2}'; write "
                  "./{1} if it is a file",
                  kind, value, llvm::join(names, "', '")));
    if (spec == specs.end()) {
      unnamed.push_back(value);
      continue;
    }
    std::string &text = texts[spec - specs.begin()];
    if (!text.empty())
      return createStringError(
          formatv("--{0} is given more than once for '{1}'", kind, spec->name));
    text = value.drop_front(spec->name.size() + 1);
    if (text.empty())
      return createStringError(formatv("--{0} '{1}' has no file", kind, value));
  }
  if (unnamed.size() == values.size())
    return values.vec();

  // Any that are too many go to the end, for the caller to count.
  for (StringRef value : unnamed) {
    auto gap = llvm::find(texts, "");
    (gap == texts.end() ? texts.emplace_back() : *gap) = value;
  }
  return texts;
}

Expected<std::vector<std::string>>
qops::orderInputs(ArrayRef<std::string> values, const Signature &signature) {
  auto texts = order(values, signature.inputs, "input");
  if (texts)
    for (auto [index, text, spec] :
         llvm::zip(llvm::seq(texts->size()), *texts, signature.inputs))
      if (text.empty())
        return createStringError(
            formatv("no --input is given for input {0}{1}", index,
                    spec.name.empty() ? "" : " ('" + spec.name + "')"));
  return texts;
}

Expected<std::vector<std::string>>
qops::orderOutputs(ArrayRef<std::string> values, const Signature &signature) {
  auto paths = order(values, signature.outputs, "output");
  if (paths && *paths != values.vec())
    llvm::replace(*paths, std::string(), kDiscarded.str());
  return paths;
}
