//===- Nesting.cpp - Text that is nested too deeply -----------------------===//

#include "Nesting.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::StringRef;

/// A level takes up to 2 KB of stack.
constexpr int kDeepestNesting = 2000;

/// A call site takes two brackets, so this keeps a stack of 100 calls whole.
constexpr int kDeepestLocation = 202;

/// The position of the quote that ends the string whose first is at `start`.
static size_t findStringEnd(StringRef text, size_t start) {
  // Weights are long strings, which `find` crosses quickly.
  for (size_t end = start;;) {
    end = text.find('"', end + 1);
    if (end == StringRef::npos)
      return text.size();
    size_t escapes = end - 1 - text.find_last_not_of('\\', end);
    if (escapes % 2 == 0)
      return end;
  }
}

/// `text` from its first token on.
static StringRef skipBlanks(StringRef text) {
  while ((text = text.ltrim()).starts_with("//"))
    text = text.substr(text.find_first_of("\r\n"));
  return text;
}

namespace {
class NestingScanner {
public:
  explicit NestingScanner(StringRef text) : text(text) {}

  /// The position of the first place that is nested too deeply, if any is.
  std::optional<size_t> scan();

  std::optional<std::string> takeShortened() {
    if (numCopied == 0)
      return std::nullopt;
    return std::move(shortened.append(text.substr(numCopied)));
  }

private:
  struct Alias {
    bool isLocation = false;
    /// That of its value, with every alias in it written out.
    int depth = 0;
    /// Where following the first alias of each value ends.
    StringRef innermost;
  };

  /// Returns the length of the name at `position`.
  size_t visitAlias(size_t position);

  /// Notes a place that is `total` deep.
  void reach(int total) {
    deepest = std::max(deepest, total);
    if (defined)
      defined->depth = std::max(defined->depth, total);
  }

  const StringRef text;
  int depth = 0, deepest = 0;
  llvm::StringMap<Alias> aliases;
  /// The alias whose value is being read, its name, and where that begins.
  Alias *defined = nullptr;
  StringRef definedName;
  const char *definedValue = nullptr;
  /// Stands for the first `numCopied` characters.
  std::string shortened;
  size_t numCopied = 0;
};
} // namespace

size_t NestingScanner::visitAlias(size_t position) {
  StringRef suffix = text.substr(position + 1).take_while([](char c) {
    return llvm::isAlnum(c) || StringRef("_$.-").contains(c);
  });
  StringRef name = text.substr(position, suffix.size() + 1);
  StringRef rest = skipBlanks(text.substr(position + name.size()));
  if (depth == 0 && rest.consume_front("=")) {
    defined = &aliases[definedName = name];
    rest = skipBlanks(rest);
    definedValue = rest.data();
    *defined = {rest.starts_with("loc"), 0, name};
    return name.size();
  }

  auto used = aliases.find(name);
  if (used == aliases.end())
    return name.size();
  Alias alias = used->second;
  if (defined && defined->isLocation && alias.isLocation) {
    if (defined->innermost == definedName)
      defined->innermost = alias.innermost;
    if (depth + alias.depth > kDeepestLocation && alias.innermost != name) {
      shortened.append(text.slice(numCopied, position)).append(alias.innermost);
      numCopied = position + name.size();
      alias = aliases.lookup(alias.innermost);
    }
  }
  reach(depth + alias.depth);
  return name.size();
}

std::optional<size_t> NestingScanner::scan() {
  for (size_t i = 0; i < text.size(); ++i) {
    size_t start = i;
    char c = text[i];
    if (llvm::isAlnum(c) || c == ' ' || c == ',')
      continue;
    StringRef pair = text.substr(i, 2);
    if (c == '"') {
      i = findStringEnd(text, i);
    } else if (pair == "//") {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (pair == "->" || pair == "<=" || pair == ">=") {
      ++i;
    } else if (c == '#' || c == '!') {
      i += visitAlias(i) - 1;
    } else if (c == '(' || c == '[' || c == '{' || c == '<') {
      // The body of an op, after a value without brackets.
      if (depth == 0 && c == '{' && text.data() + i != definedValue)
        defined = nullptr;
      reach(++depth);
    } else if (c == ')' || c == ']' || c == '}' || c == '>') {
      depth = std::max(depth - 1, 0);
      // Only these carry a value on after its brackets have closed.
      if (defined && depth == 0 &&
          skipBlanks(text.substr(i + 1)).take_front().find_first_of(":-") != 0)
        defined = nullptr;
    } else if (depth == 0 && (c == '@' || c == '%')) {
      // An op has begun after a value without brackets.
      defined = nullptr;
    }
    if (deepest > kDeepestNesting)
      return start;
  }
  return std::nullopt;
}

llvm::Expected<std::optional<std::string>>
mlir::qops::limitNesting(StringRef text, StringRef name) {
  NestingScanner scanner(text);
  std::optional<size_t> position = scanner.scan();
  if (!position)
    return scanner.takeShortened();
  StringRef before = text.take_front(*position);
  return llvm::createStringError(llvm::formatv(
      "{0}:{1}:{2}: brackets are nested more than {3} deep{4}", name,
      before.count('\n') + 1, *position - before.rfind('\n'), kDeepestNesting,
      StringRef("#!").contains(text[*position]) ? ", with those of its aliases"
                                                : ""));
}
