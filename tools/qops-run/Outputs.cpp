//===- Outputs.cpp - Printing and saving output arrays --------------------===//

#include "Outputs.h"

#include "qops/Files/AtomicFile.h"
#include "qops/Files/OutputNames.h"
#include "qops/Reference/Npy.h"
#include "llvm/Support/Path.h"

#include <charconv>

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;

Element qops::getElement(ArrayView array, int64_t index) {
  size_t size = getSize(array.dtype);
  APInt bits(8 * size, 0);
  llvm::LoadIntFromMemory(
      bits, static_cast<const uint8_t *>(array.data) + index * size, size);
  switch (array.dtype) {
  case DType::F16:
    return APFloat(APFloat::IEEEhalf(), bits);
  case DType::BF16:
    return APFloat(APFloat::BFloat(), bits);
  case DType::F32:
    return APFloat(APFloat::IEEEsingle(), bits);
  case DType::F64:
    return APFloat(APFloat::IEEEdouble(), bits);
  case DType::I8:
  case DType::I16:
  case DType::I32:
  case DType::I64:
    return llvm::APSInt(bits, /*isUnsigned=*/false);
  default:
    return llvm::APSInt(bits, /*isUnsigned=*/true);
  }
}

std::string qops::toString(const Element &element) {
  if (const auto *integer = std::get_if<llvm::APSInt>(&element))
    return llvm::toString(*integer, /*Radix=*/10);
  const auto &value = std::get<APFloat>(element);
  if (value.isNaN())
    return "nan";
  std::array<char, 32> text{};
  if (&value.getSemantics() == &APFloat::IEEEdouble())
    std::to_chars(text.begin(), text.end(), value.convertToDouble());
  else
    std::to_chars(text.begin(), text.end(), value.convertToFloat());
  return text.data();
}

/// Prints the elements that dimensions `dim` and up span, from `index` on.
static void printElements(raw_ostream &os, ArrayView array, size_t dim,
                          int64_t &index) {
  if (dim == array.shape.size()) {
    os << toString(getElement(array, index++));
    return;
  }
  os << '[';
  for (int64_t position = 0; position < array.shape[dim]; ++position) {
    if (position != 0 && dim + 1 == array.shape.size())
      os << ", ";
    else if (position != 0)
      (os << ",\n").indent(dim + 1);
    printElements(os, array, dim + 1, index);
  }
  os << ']';
}

/// The same as lines, each of which starts with `prefix` and its own indices.
static void printRows(raw_ostream &os, ArrayView array, size_t dim,
                      const Twine &prefix, int64_t &index) {
  if (dim + 1 < array.shape.size()) {
    for (int64_t position = 0; position < array.shape[dim]; ++position)
      printRows(os, array, dim + 1, prefix + Twine(position) + ", ", index);
    return;
  }
  bool isScalar = array.shape.empty();
  os << '[' << prefix << (isScalar ? "]" : ":]");
  for (int64_t left = isScalar ? 1 : array.shape[dim]; left != 0; --left)
    os << ' ' << toString(getElement(array, index++));
  os << '\n';
}

void qops::printOutputs(raw_ostream &os, ArrayRef<OwnedArray> outputs,
                        bool asRows, bool briefly) {
  constexpr int64_t kScreenful = 256;
  for (auto [number, output] : llvm::enumerate(outputs)) {
    os << "output " << number << ": "
       << ArraySpec{output.dtype, output.shape}.str() << '\n';
    int64_t index = 0;
    int64_t count = output.view().getNumElements();
    if (asRows) {
      if (count != 0)
        printRows(os, output.view(), 0, "", index);
      continue;
    }
    if (count == 0)
      os << "[]";
    else if (briefly && count > kScreenful)
      os << "[...]";
    else
      printElements(os, output.view(), 0, index);
    os << '\n';
  }
}

Error qops::checkOutputPaths(ArrayRef<std::string> paths,
                             ArrayRef<std::string> inputs) {
  for (StringRef path : paths) {
    if (path == "-")
      return createStringError(
          "--output takes a file; leave it out to print the outputs");
    StringRef extension = llvm::sys::path::extension(path);
    if (!extension.empty() && !extension.equals_insensitive(".npy"))
      return createStringError(
          path + " cannot be written: it would hold no " + extension +
          " file; give each output a name that ends in .npy");
  }
  return checkDistinct(paths, inputs);
}

Error qops::writeOutputs(ArrayRef<std::string> paths,
                         ArrayRef<OwnedArray> outputs, MLIRContext *context) {
  AtomicFileSet files;
  for (auto [path, output] : llvm::zip_equal(paths, outputs))
    if (path != kDiscarded)
      if (Error error = writeNpy(files, path, output.view().asTensor(context)))
        return error;
  return files.commit();
}
