//===- Text.cpp - Text as editors and shells save it ----------------------===//

#include "qops/Files/Text.h"

#include "Nesting.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/MemoryBufferRef.h"

using llvm::StringRef;

llvm::Expected<StringRef>
mlir::qops::decodeText(StringRef bytes, StringRef name, std::string &storage) {
  if (isBytecode({bytes, name}))
    return bytes;
  StringRef text = bytes;
  text.consume_front("\xEF\xBB\xBF");
  // This is what `>` writes in Windows PowerShell.
  if (ArrayRef<char> units(bytes.data(), bytes.size());
      llvm::hasUTF16ByteOrderMark(units)) {
    if (!llvm::convertUTF16ToUTF8String(units, storage))
      return llvm::createStringError(name + ": is not valid UTF-16");
    text = storage;
  }
  llvm::Expected<std::optional<std::string>> shortened =
      limitNesting(text, name);
  if (!shortened)
    return shortened.takeError();
  if (*shortened)
    text = storage = std::move(**shortened);
  return text;
}
