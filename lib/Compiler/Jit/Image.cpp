//===- Image.cpp - A compiled function, as plain data ---------------------===//

#include "Image.h"

#include "Compiler/Native/Entries.h"
#include "Compiler/Native/Objects.h"
#include "Compiler/Source/SavedMagic.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

/// Raise `kFormat` when a file needs something new: a field below, or a runtime
/// symbol. Earlier formats must keep loading, so `Slots`, the existing runtime
/// symbols, CacheChecks.h and the CPU features behind a target's name may never
/// change. test/Compatibility runs saved files to check that.
constexpr unsigned kFormat = 3, kOldestFormat = 1;

Expected<Image> Image::compile(NativeModule native,
                               const Signature &signature) {
  Image image;
  std::vector<Entry> entries =
      getEntries(signature.withCacheBuffers(/*takesShared=*/true), native);
  if (Error error = exportEntries(*native.ir, entries))
    return error;
  if (Error error = emitObjects(native).moveInto(image.objects))
    return error;
  image.signature = signature;
  for (Entry &entry : entries)
    image.entries.push_back(std::move(entry.signature));
  image.packingKey = native.packings.lookup(signature.name).key;
  image.weights = std::move(native.weights);
  image.messages = std::move(native.messages);
  image.steps = std::move(native.steps);
  return image;
}

static size_t getNumBytes(const Weights &weights) {
  return weights.symbols.empty()
             ? 0
             : weights.symbols.back().offset + weights.symbols.back().size;
}

/// The one list of fields, for `archive` to write or to read.
template <typename Archive, typename T>
static void transfer(Archive &archive, T &value) {
  using Plain = std::remove_const_t<T>;
  auto fields = [&](auto &...field) { (transfer(archive, field), ...); };
  if constexpr (std::is_scalar_v<Plain>) {
    archive.transferBytes(&value, sizeof(value));
  } else if constexpr (std::is_same_v<Plain, ArraySpec>) {
    fields(value.dtype, value.shape, value.isScalar, value.isConstant);
    // Format 1 has no names, and does not tell signed bytes from signless ones.
    if (archive.format > 1)
      fields(value.takesEitherSign, value.name);
    else if constexpr (!std::is_const_v<T>)
      value.takesEitherSign = value.dtype == DType::I8;
    if (archive.format > 2)
      fields(value.cacheAxis, value.cacheOutput);
  } else if constexpr (std::is_same_v<Plain, Signature>) {
    fields(value.name, value.inputs, value.outputs);
  } else if constexpr (std::is_same_v<Plain, runtime::Step>) {
    fields(value.kernel, value.layer, value.isContraction);
  } else if constexpr (std::is_same_v<Plain, Weights::Symbol>) {
    fields(value.name, value.offset, value.size);
  } else if constexpr (std::is_same_v<Plain, Image::Device>) {
    fields(value.capability, value.ptx, value.kernels, value.messages,
           value.constants);
  } else if constexpr (std::is_same_v<Plain, Image>) {
    fields(value.signature, value.entries, value.packingKey, value.objects,
           value.weights.symbols, value.messages, value.steps, value.device,
           value.originRemarks, value.remarks);
  } else {
    archive.transferSize(value);
    if constexpr (std::is_scalar_v<typename Plain::value_type>)
      archive.transferBytes(value.data(), value.size() * sizeof(value[0]));
    else
      for (auto &element : value)
        transfer(archive, element);
  }
}

namespace {
struct Writer {
  void transferBytes(const void *data, size_t size) {
    StringRef bytes(static_cast<const char *>(data), size);
    digest.update(bytes);
    os << bytes;
  }
  template <typename List>
  void transferSize(const List &list) {
    const uint64_t size = list.size();
    transfer(*this, size);
  }

  raw_ostream &os;
  llvm::BLAKE3 digest{};
  const unsigned format = kFormat;
};

struct Reader {
  void transferBytes(void *data, size_t size) {
    isShort |= size > rest.size();
    llvm::copy(rest.take_front(size), static_cast<char *>(data));
    rest = rest.substr(size);
  }
  template <typename List>
  void transferSize(List &list) {
    uint64_t size = 0;
    transfer(*this, size);
    isShort |= size > rest.size();
    list.resize(isShort ? 0 : size);
  }

  StringRef rest;
  const unsigned format;
  bool isShort = false;
};
} // namespace

static std::string getHeader(unsigned format, StringRef label) {
  return (kSavedMagic + Twine(format) + "\n" + label + "\n").str();
}

static Error refuseAsDamaged() {
  return createStringError("the saved function is damaged or cut short");
}

void Image::write(raw_ostream &os, StringRef label) const {
  Writer writer{os};
  std::string header = getHeader(kFormat, label);
  writer.transferBytes(header.data(), header.size());
  transfer(writer, *this);
  // One symbol at a time, since the gaps between them are uninitialized.
  for (const Weights::Symbol &symbol : weights.symbols)
    writer.transferBytes(weights.getData(symbol), symbol.size);
  os << llvm::toStringRef(writer.digest.final());
}

/// Takes the first line off `bytes`.
static Expected<unsigned> consumeFormat(StringRef &bytes) {
  if (!bytes.consume_front(kSavedMagic))
    return createStringError("this is not a function that qops has saved");
  unsigned format = 0;
  if (bytes.consumeInteger(10, format) || !bytes.consume_front("\n"))
    return refuseAsDamaged();
  if (format < kOldestFormat || format > kFormat)
    return createStringError(
        "another version of qops saved this function in format %u, and this "
        "one reads formats %u to %u; compile the model again",
        format, kOldestFormat, kFormat);
  return format;
}

Expected<StringRef> Image::readLabel(StringRef bytes) {
  if (Error error = consumeFormat(bytes).takeError())
    return error;
  StringRef label = bytes.take_while(llvm::isPrint);
  if (!bytes.drop_front(label.size()).starts_with("\n"))
    return refuseAsDamaged();
  return label;
}

Expected<Image> Image::read(StringRef bytes, StringRef label) {
  if (bytes.size() < LLVM_BLAKE3_OUT_LEN)
    return refuseAsDamaged();
  StringRef contents = bytes.drop_back(LLVM_BLAKE3_OUT_LEN);
  StringRef afterFormat = contents;
  Expected<unsigned> format = consumeFormat(afterFormat);
  if (!format)
    return format.takeError();
  Reader reader{contents, *format};
  if (!reader.rest.consume_front(getHeader(*format, label)) ||
      !bytes.ends_with(llvm::toStringRef(
          llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(contents)))))
    return refuseAsDamaged();

  Image image;
  transfer(reader, image);
  size_t numBytes = getNumBytes(image.weights);
  image.weights.block = runtime::allocateBlock(numBytes);
  if (!image.weights.block)
    return createStringError("out of memory allocating %zu bytes", numBytes);
  for (const Weights::Symbol &symbol : image.weights.symbols)
    reader.transferBytes(image.weights.getData(symbol), symbol.size);
  if (reader.isShort || !reader.rest.empty())
    return refuseAsDamaged();
  return image;
}
