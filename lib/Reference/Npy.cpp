//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// A file is a magic string, a version, the length of a header, the header, and
// the elements. The header is a Python dictionary:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//
//===----------------------------------------------------------------------===//

#include "qops/Reference/Npy.h"

#include "Strides.h"
#include "mlir/IR/Builders.h"
#include "qops/Dialect/IR/Geometry.h"
#include "qops/Dialect/IR/Limits.h"
#include "qops/Files/AtomicFile.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace mlir::qops;
using namespace mlir::qops::reference;
using llvm::createStringError;
using llvm::formatv;

constexpr StringLiteral kMagic = "\x93NUMPY";
/// NumPy's own limit.
constexpr size_t kLargestRank = 64;
constexpr char kHostOrder = llvm::sys::IsBigEndianHost ? '>' : '<';

namespace {
struct Header {
  std::optional<StringRef> dtype;
  std::optional<bool> isFortranOrder;
  std::optional<Shape> shape;
};

/// Reads the few Python literals that a header is made of.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  std::optional<Header> parse() {
    Header header;
    if (!consume("{") || !parseList("}", [&] { return parseEntry(header); }) ||
        !rest.trim().empty() || !header.dtype || !header.isFortranOrder ||
        !header.shape)
      return std::nullopt;
    return header;
  }

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseList(StringRef end, function_ref<bool()> parseItem) {
    while (!consume(end)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(end);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (!consume(quote))
        continue;
      StringRef text;
      std::tie(text, rest) = rest.split(quote);
      return text;
    }
    return std::nullopt;
  }

  bool parseSize(Shape &shape) {
    rest = rest.ltrim();
    int64_t size = 0;
    if (rest.consumeInteger(10, size) || size < 0)
      return false;
    rest.consume_front("L"); // Python 2 wrote this.
    shape.push_back(size);
    return shape.size() <= kLargestRank;
  }

  bool parseEntry(Header &header) {
    std::optional<StringRef> key = parseString();
    if (!consume(":"))
      return false;
    if (key == "descr") {
      header.dtype = parseString();
      return header.dtype.has_value();
    }
    if (key == "fortran_order") {
      header.isFortranOrder = consume("True");
      return *header.isFortranOrder || consume("False");
    }
    Shape &shape = header.shape.emplace();
    return key == "shape" && consume("(") &&
           parseList(")", [&] { return parseSize(shape); });
  }

  StringRef rest;
};
} // namespace

/// NumPy's code for `type` without the byte order, such as "f4". NumPy
/// saves the `bfloat16` of `ml_dtypes` as two bytes of no type.
static std::string getTypeCode(Type type) {
  std::string size = std::to_string(Tensor::getElementSize(type));
  if (type.isInteger(1))
    return "b1";
  if (type.isIntOrIndex())
    return (type.isUnsignedInteger() ? "u" : "i") + size;
  return (type.isBF16() ? "V" : "f") + size;
}

static Type parseTypeCode(StringRef code, MLIRContext *context) {
  Builder b(context);
  SmallVector<Type> types = {b.getI1Type(), b.getF16Type(), b.getBF16Type(),
                             b.getF32Type(), b.getF64Type()};
  for (unsigned bits : {8, 16, 32, 64})
    types.append(
        {b.getIntegerType(bits), b.getIntegerType(bits, /*isSigned=*/false)});
  for (Type type : types)
    if (getTypeCode(type) == code)
      return type;
  return {};
}

/// Takes everything before the elements off the front of `file`.
static llvm::Expected<Header> consumeHeader(StringRef &file) {
  if (!file.consume_front(kMagic) || file.size() < 2)
    return createStringError(file.starts_with("PK")
                                 ? "is a .npz archive, expected a .npy file"
                                 : "is not a .npy file");
  unsigned major = file.bytes_begin()[0], minor = file.bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    return createStringError(formatv(
        "has .npy version {0}.{1}, expected 1.0, 2.0 or 3.0", major, minor));
  size_t start = major == 1 ? 4 : 6, length = 0;
  if (file.size() >= start)
    length = major == 1 ? llvm::support::endian::read16le(file.data() + 2)
                        : llvm::support::endian::read32le(file.data() + 2);
  if (file.size() < start + length)
    return createStringError("ends inside its header");
  std::optional<Header> header =
      HeaderParser(file.substr(start, length)).parse();
  if (!header)
    return createStringError("has a malformed header, expected a plain dtype, "
                             "an order and a shape");
  file = file.drop_front(start + length);
  return *header;
}

static llvm::Expected<Tensor> parseNpy(StringRef file, MLIRContext *context) {
  llvm::Expected<Header> header = consumeHeader(file);
  if (!header)
    return header.takeError();
  StringRef dtype = *header->dtype;
  char order = 0;
  if (dtype.find_first_of("<>|=") == 0)
    order = dtype.front();
  Type element = parseTypeCode(dtype.drop_front(order != 0), context);
  if (!element)
    return createStringError(
        "has dtype '" + dtype.take_front(16).take_while(llvm::isPrint) +
        "', expected booleans, integers, or floats of at most 64 bits");

  ArrayRef<int64_t> shape = *header->shape;
  size_t width = Tensor::getElementSize(element);
  if (multiplyKnownSizes(shape, width) != file.size())
    return createStringError(
        formatv("has {0} bytes of data, which do not match its dimensions {1} "
                "of {2}",
                file.size(), formatShape(shape), element));

  llvm::Expected<Tensor> stored = Tensor::allocate(element, shape);
  if (!stored)
    return stored;
  MutableArrayRef<char> bytes = stored->getMutableBytes();
  llvm::copy(file, bytes.begin());
  if ((order == '<' || order == '>') && order != kHostOrder)
    for (char *word = bytes.begin(); word != bytes.end(); word += width)
      std::reverse(word, word + width);
  if (element.isInteger(1))
    for (char &byte : bytes)
      byte = static_cast<char>(byte != 0);
  if (!*header->isFortranOrder)
    return stored;

  // Fortran order is C order with the dimensions reversed.
  return transpose(
      stored->reshape(llvm::to_vector(llvm::reverse(shape))),
      llvm::to_vector(llvm::reverse(llvm::seq(stored->getRank()))));
}

static llvm::Expected<Tensor> naming(StringRef path,
                                     llvm::Expected<Tensor> tensor) {
  if (tensor)
    return tensor;
  return createStringError(path + " " + toString(tensor.takeError()));
}

llvm::Expected<Tensor> qops::readNpy(StringRef path, MLIRContext *context) {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return createStringError(path +
                             " cannot be read: " + file.getError().message());
  return naming(path, parseNpy((*file)->getBuffer(), context));
}

llvm::Expected<Tensor> qops::readNpy(StringRef path, Type type) {
  llvm::Expected<Tensor> tensor = readNpy(path, type.getContext());
  if (!tensor)
    return tensor;
  return naming(path, tensor->conformTo(type));
}

static void printNpy(raw_ostream &os, const Tensor &tensor) {
  std::string header;
  llvm::raw_string_ostream text(header);
  text << "{'descr': '" << kHostOrder << getTypeCode(tensor.getElementType())
       << "', 'fortran_order': False, 'shape': (";
  for (int64_t size : tensor.getShape())
    text << size << ", ";
  text << "), }";
  // The elements start at a multiple of 64.
  size_t used = kMagic.size() + 4 + header.size() + 1;
  text.indent(llvm::alignTo(used, 64) - used) << '\n';

  char versionAndLength[4] = {1, 0};
  llvm::support::endian::write16le(versionAndLength + 2, header.size());
  os << kMagic << StringRef(versionAndLength, 4) << header
     << StringRef(tensor.getBytes().data(), tensor.getBytes().size());
}

llvm::Error qops::writeNpy(AtomicFileSet &files, StringRef path,
                           const Tensor &tensor) {
  if (tensor.getShape().size() > kLargestRank)
    return createStringError(formatv("{0} cannot be written: NumPy has no {1}",
                                     path, tensor.getType()));
  return files.write(path, [&](raw_ostream &os) { printNpy(os, tensor); });
}

llvm::Error qops::writeNpy(StringRef path, const Tensor &tensor) {
  AtomicFileSet files;
  if (llvm::Error error = writeNpy(files, path, tensor))
    return error;
  return files.commit();
}
