//===- CInterface.cpp - How a C program sees a function -------------------===//

#include "CInterface.h"

#include "qops/Dialect/IR/Quantization.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <charconv>

using namespace mlir;
using namespace mlir::qops;
using llvm::formatv;
using Kind = CFunction::Kind;

/// `name` with `_` for each character that C does not allow in an identifier.
static std::string toIdentifier(StringRef name) {
  std::string identifier = name.str();
  std::replace_if(identifier.begin(), identifier.end(),
                  std::not_fn(llvm::isAlnum), '_');
  return identifier;
}

static std::string getCType(DType dtype) {
  switch (dtype) {
  case DType::Bool:
    return "bool";
  case DType::F16:
  case DType::BF16:
    return "uint16_t";
  case DType::F32:
    return "float";
  case DType::F64:
    return "double";
  default:
    return (getName(dtype) + "_t").str();
  }
}

/// The parser forgets `%x`, but knows where it stood. Empty if nothing does.
static StringRef findName(BlockArgument argument, StringRef text) {
  if (auto named = argument.getLoc()->findInstanceOf<NameLoc>())
    return named.getName();
  auto place = dyn_cast<FileLineColLoc>(argument.getLoc());
  if (!place)
    return {};
  for (unsigned line = 1; line < place.getLine() && !text.empty(); ++line)
    text = text.split('\n').second;
  text = text.substr(place.getColumn() - 1);
  if (!text.consume_front("%"))
    return {};
  return text.take_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("_$.-").contains(c); });
}

static std::string formatShortest(float value) {
  std::array<char, 32> text{};
  return {text.begin(), std::to_chars(text.begin(), text.end(), value).ptr};
}

static SmallVector<CInterface::Part, 3> getParts(Type type,
                                                 const std::string &name) {
  std::string meaning;
  llvm::raw_string_ostream os(meaning);
  std::optional<Quantization> quantization = Quantization::of(type);
  if (quantization && quantization->axis)
    os << "quantized along dimension " << *quantization->axis;
  else if (quantization && quantization->isStatic())
    os << "scale " << formatShortest(quantization->getScale())
       << ", zero point " << quantization->getZeroPoint();
  else if (auto tensor = dyn_cast<TensorType>(type);
           tensor && isa<RowwiseType, BlockedType>(tensor.getElementType()))
    os << "rows of " << tensor.getElementType();

  switch (getPartTypes(type).size()) {
  case 3:
    return {{name, meaning}, {name + "_scale", ""}, {name + "_zero_point", ""}};
  case 2:
    if (isBlocked(type))
      return {{name, meaning}, {name + "_scale", ""}};
    return {{name, meaning}, {name + "_params", "each row's scale and bias"}};
  default:
    return {{name, meaning}};
  }
}

std::string qops::getSymbolPrefix(StringRef library) {
  bool needsLetter = library.empty() || llvm::isDigit(library.front());
  return (needsLetter ? "qops_" : "") + toIdentifier(library);
}

std::string qops::getTargetSymbol(StringRef library) {
  return getSymbolPrefix(library) + "_target";
}

/// Names the lengths that a function takes and gives for its caches.
static void addCacheLengths(CInterface &interface) {
  for (auto [index, spec] : llvm::enumerate(interface.signature.inputs)) {
    if (!spec.isCache())
      continue;
    std::string name = interface.inputs[index].name;
    std::string &meaning = interface.inputs[index].meaning;
    meaning += meaning.empty() ? "a cache" : ", a cache";
    interface.inputs.push_back({name + "_length", "the rows in " + name});
    CInterface::Part &output = interface.outputs[spec.cacheOutput];
    output = {output.name + "_length", "the rows now in " + name};
  }
}

/// Reports a type that cannot cross a boundary, and fails.
static FailureOr<CInterface> getInterface(func::FuncOp function,
                                          StringRef library, StringRef text) {
  FailureOr<Signature> signature = Signature::of(function);
  if (failed(signature))
    return failure();
  CInterface interface;
  interface.signature = signature->withCacheBuffers(/*takesShared=*/false);
  interface.symbol =
      getSymbolPrefix(library) + "_" + toIdentifier(function.getName());

  // The prefixes keep a name from being a keyword or a macro.
  llvm::StringSet<> taken;
  auto add = [&](Type type, std::string name, const std::string &number,
                 ArrayRef<ArraySpec> specs,
                 SmallVector<CInterface::Part> &all) {
    for (;; name += "_" + number) {
      SmallVector<CInterface::Part, 3> parts = getParts(type, name);
      SmallVector<std::string> names;
      for (auto [part, spec] : llvm::zip(parts, specs.drop_front(all.size()))) {
        part.cacheAxis = spec.cacheAxis;
        names.push_back(part.name);
        if (spec.isCache())
          names.append(
              {part.name + "_length", part.getSizeName(spec.cacheAxis)});
        if (&all == &interface.outputs)
          names.push_back(part.name + "_shape");
        for (auto [dim, size] : llvm::enumerate(spec.shape))
          if (ShapedType::isDynamic(size))
            names.push_back(part.getSizeName(dim));
      }
      if (llvm::none_of(names,
                        [&](StringRef n) { return taken.contains(n); })) {
        taken.insert_range(names);
        return all.append(parts);
      }
    }
  };
  for (BlockArgument argument : function.getArguments()) {
    std::string number = std::to_string(argument.getArgNumber());
    StringRef own =
        findArrayName(function.getArgAttrDict(argument.getArgNumber()));
    if (own.empty())
      own = findName(argument, text);
    add(argument.getType(), "in_" + (own.empty() ? number : toIdentifier(own)),
        number, signature->inputs, interface.inputs);
  }
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    std::string number = std::to_string(index);
    StringRef own = findArrayName(function.getResultAttrDict(index));
    add(type, own.empty() ? "out" + number : "out_" + toIdentifier(own), number,
        signature->outputs, interface.outputs);
  }
  addCacheLengths(interface);
  return interface;
}

llvm::Expected<std::vector<CInterface>> CInterface::of(SourceModule &source,
                                                       StringRef library,
                                                       StringRef text,
                                                       Device device) {
  std::vector<CInterface> interfaces;
  if (llvm::Error error = source.transform([&](ModuleOp module) {
        for (auto function : module.getOps<func::FuncOp>()) {
          if (function.isExternal() || !function.isPublic())
            continue;
          auto interface = getInterface(function, library, text);
          if (failed(interface))
            return failure();
          interfaces.emplace_back(std::move(*interface)).device = device;
        }
        return success();
      }))
    return error;
  if (interfaces.empty())
    return llvm::createStringError("the module defines no public function");
  return interfaces;
}

bool CInterface::takesPrepared() const {
  return llvm::any_of(signature.inputs, std::mem_fn(&ArraySpec::isConstant));
}

static CFunction getFunction(const CInterface &interface, Kind kind,
                             StringRef suffix) {
  CFunction function{kind, interface.symbol + suffix.str(), {}};
  auto add = [&](std::string declaration, std::optional<DType> value = {}) {
    function.parameters.push_back({std::move(declaration), value});
  };
  std::string prepared = interface.getPreparedType();
  if (kind == Kind::Release) {
    add(prepared + " *prepared");
    return function;
  }

  if (kind != Kind::Prepare && interface.takesPrepared())
    add("const " + prepared + " *prepared");
  for (auto [spec, part] :
       llvm::zip_equal(interface.signature.inputs, interface.inputs)) {
    if (spec.isConstant != (kind == Kind::Prepare))
      continue;
    if (spec.isScalar)
      add(getCType(spec.dtype) + " " + part.name, spec.dtype);
    else
      add((spec.isCache() ? "" : "const ") + getCType(spec.dtype) + " *" +
          part.name);
    for (auto [dim, size] : llvm::enumerate(spec.shape))
      if (ShapedType::isDynamic(size))
        add("int64_t " + part.getSizeName(dim), DType::I64);
  }
  for (auto [spec, part] :
       llvm::zip_equal(interface.signature.outputs, interface.outputs)) {
    if (kind == Kind::Run)
      add(getCType(spec.dtype) + " *" + part.name);
    else if (kind == Kind::Shapes && !spec.shape.empty())
      add(formatv("int64_t {0}_shape[{1}]", part.name, spec.shape.size()));
  }
  if (kind == Kind::Prepare)
    add(prepared + " **prepared");
  if (interface.device == CInterface::Device::Cuda) {
    add("void *stream");
  } else if (kind == Kind::WorkspaceSize) {
    add("size_t *workspace_size");
  } else if (kind == Kind::Run) {
    add("void *workspace");
    add("size_t workspace_size", DType::U64);
    add("const qops_threads *threads");
  }
  return function;
}

SmallVector<CFunction> CInterface::getFunctions() const {
  SmallVector<CFunction> functions = {
      getFunction(*this, Kind::Run, ""),
      getFunction(*this, Kind::Shapes, "_shapes")};
  if (device == Device::Cpu)
    functions.push_back(
        getFunction(*this, Kind::WorkspaceSize, "_workspace_size"));
  if (takesPrepared()) {
    functions.push_back(getFunction(*this, Kind::Prepare, "_prepare"));
    functions.push_back(getFunction(*this, Kind::Release, "_release"));
  }
  return functions;
}
