//===- Verify.cpp - qops-run --verify -------------------------------------===//
//
// Compiled code shows only its outputs, so the op at fault is found by
// bisection. A cut of the function after its first `n` ops returns what the
// later ops would have used. Where one cut agrees with the reference and the
// next does not, the op between them made a wrong result from right operands.
// Values used only inside a cut stay hidden, and so stay fused.
//
//===----------------------------------------------------------------------===//

#include "Verify.h"

#include "Outputs.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/CallInterfaces.h"
#include "qops/Dialect/IR/Locations.h"
#include "qops/Dialect/IR/Ops.h"
#include "qops/Dialect/IR/Quantization.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "qops/Dialect/Transforms/Caches.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::qops;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;

static bool hasFloats(TypeRange types) {
  return llvm::any_of(types, [](Type type) {
    return isa<FloatType>(getElementTypeOrSelf(type));
  });
}

/// Whether `op` may add floats, in an order that `--reorder-sums` leaves open.
static bool mayAddFloats(Operation *op) {
  if (isa<EmbeddingBagOp>(op))
    return true;
  if (isa<WeightedOpInterface, AvgPool2DOp>(op))
    return hasFloats(op->getOperand(0).getType());
  if (auto contraction = dyn_cast<qkernel::ContractOp>(op))
    return contraction.getInputFormat().isFloat();
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return (isa<linalg::SoftmaxOp>(op) ||
          (structured && structured.getNumReductionLoops() != 0)) &&
         hasFloats(op->getOperandTypes());
}

/// Whether `value` depends on a float sum, in callees and regions too.
static bool followsFromFloatSum(Value value) {
  SetVector<Operation *> reached;
  auto reach = [&](Operation *op) {
    if (op)
      op->walk([&](Operation *nested) { reached.insert(nested); });
  };
  reach(value.getDefiningOp());
  for (size_t index = 0; index < reached.size(); ++index) {
    Operation *op = reached[index];
    if (mayAddFloats(op))
      return true;
    for (Value operand : op->getOperands())
      reach(operand.getDefiningOp());
    if (auto call = dyn_cast<CallOpInterface>(op))
      reach(call.resolveCallable());
  }
  return false;
}

static double toDouble(const Element &element) {
  if (const auto *integer = std::get_if<llvm::APSInt>(&element))
    return integer->roundToDouble(integer->isSigned());
  return std::get<APFloat>(element).convertToDouble();
}

/// The sign and the payload of a NaN are not defined. The sign of a zero is.
static bool isSame(const Element &got, const Element &want) {
  const auto *real = std::get_if<APFloat>(&got);
  if (!real)
    return got == want;
  const auto &wanted = std::get<APFloat>(want);
  return real->isNaN() ? wanted.isNaN() : real->bitwiseIsEqual(wanted);
}

/// Says how `got` differs from `want`, if by more than is allowed.
static std::optional<std::string>
findDifference(ArrayView got, ArrayView want, std::optional<double> tolerance) {
  if (got.shape != want.shape)
    return formatv("has shape [{0}], expected [{1}]",
                   llvm::make_range(got.shape.begin(), got.shape.end()),
                   llvm::make_range(want.shape.begin(), want.shape.end()));
  int64_t count = want.getNumElements();
  if (count == 0 || std::memcmp(got.data, want.data, want.getNumBytes()) == 0)
    return std::nullopt;

  double allowed = 1;
  if (tolerance && std::holds_alternative<APFloat>(getElement(want, 0))) {
    allowed = 0;
    for (int64_t index = 0; index < count; ++index)
      if (double value = toDouble(getElement(want, index));
          std::isfinite(value))
        allowed = std::max(allowed, *tolerance * std::abs(value));
  }
  int64_t numWrong = 0, first = 0;
  for (int64_t index = count - 1; index >= 0; --index) {
    Element a = getElement(got, index), b = getElement(want, index);
    if (isSame(a, b) ||
        (tolerance && std::abs(toDouble(a) - toDouble(b)) <= allowed))
      continue;
    ++numWrong;
    first = index;
  }
  if (numWrong == 0)
    return std::nullopt;
  SmallVector<int64_t> position = delinearize(first, computeStrides(got.shape));
  return formatv("is {0} at [{1}], expected {2} ({3} of {4} elements differ)",
                 toString(getElement(got, first)),
                 llvm::make_range(position.begin(), position.end()),
                 toString(getElement(want, first)), numWrong, count);
}

namespace {
struct Verifier {
  Expected<SmallVector<OwnedArray>> run(const SourceModule &module,
                                        StringRef target) const;

  /// Compares the outputs of `module`'s entry with the reference's.
  Expected<std::optional<std::string>>
  compare(const SourceModule &module, ArrayRef<OwnedArray> outputs) const;

  /// Whether the entry's first `numOps` ops give what the reference does.
  Expected<bool> agreesAfter(size_t numOps) const;

  Expected<Operation *> findFirstWrongOp() const;

  const SourceModule &source;
  func::FuncOp entry;
  const CompileOptions &options;
  ArrayRef<ArrayView> inputs;
  std::optional<double> tolerance;
};
} // namespace

static func::FuncOp findCounterpart(func::FuncOp function, ModuleOp module) {
  return module.lookupSymbol<func::FuncOp>(function.getName());
}

/// For each output array of `function`, whether it follows from a float sum.
static SmallVector<bool> findInexactOutputs(func::FuncOp function) {
  SmallVector<bool> inexact;
  for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
    inexact.append(getPartTypes(type).size(),
                   llvm::any_of(function.getOps<func::ReturnOp>(),
                                [&, index = index](func::ReturnOp op) {
                                  return followsFromFloatSum(
                                      op.getOperand(index));
                                }));
  return inexact;
}

/// Erases all but the first `numOps` ops, and returns what the others used.
static void cutAfter(size_t numOps, func::FuncOp function) {
  Block &body = function.front();
  Operation *cut = &*std::next(body.begin(), static_cast<ptrdiff_t>(numOps));
  SmallVector<Value> live;
  for (Operation &op : llvm::make_range(body.begin(), cut->getIterator()))
    for (Value result : op.getResults())
      if (!op.hasTrait<OpTrait::ConstantLike>() && !isa<tensor::EmptyOp>(op) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return !body.findAncestorOpInBlock(*user)->isBeforeInBlock(cut);
          }))
        live.push_back(result);

  OpBuilder builder(cut);
  Operation *terminator = func::ReturnOp::create(builder, cut->getLoc(), live);
  while (&body.back() != terminator)
    body.back().erase();
  function.removeResAttrsAttr();
  unmarkCaches(function);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           ValueRange(live).getTypes()));
}

Expected<SmallVector<OwnedArray>> Verifier::run(const SourceModule &module,
                                                StringRef target) const {
  CompileOptions chosen = target == options.target
                              ? options
                              : CompileOptions{target.str(), options.entry};
  // Nobody will compile these cuts again.
  chosen.useCache = false;
  chosen.tuning = chosen.getTuningPath();
  chosen.tune = false;
  auto executable = Executable::compile(module, chosen);
  if (!executable)
    return executable.takeError();
  SmallVector<OwnedArray> outputs;
  if (Error error = (*executable)->run(inputs, outputs))
    return error;
  return outputs;
}

Expected<std::optional<std::string>>
Verifier::compare(const SourceModule &module,
                  ArrayRef<OwnedArray> outputs) const {
  Expected<SmallVector<OwnedArray>> expected = run(module, kReferenceTarget);
  if (!expected)
    return createStringError("the reference fails: " +
                             toString(expected.takeError()));
  for (auto [index, got, want, isInexact] : llvm::enumerate(
           outputs, *expected,
           findInexactOutputs(findCounterpart(entry, module.get()))))
    if (std::optional<std::string> difference = findDifference(
            got.view(), want.view(), isInexact ? tolerance : std::nullopt))
      return formatv("output {0} {1}", index, *difference).str();
  return std::nullopt;
}

Expected<bool> Verifier::agreesAfter(size_t numOps) const {
  Expected<SourceModule> cut = source.clone();
  if (!cut)
    return cut.takeError();
  cutAfter(numOps, findCounterpart(entry, cut->get()));
  Expected<SmallVector<OwnedArray>> outputs = run(*cut, options.target);
  if (!outputs)
    return outputs.takeError();
  auto difference = compare(*cut, *outputs);
  if (!difference)
    return difference.takeError();
  return !difference->has_value();
}

Expected<Operation *> Verifier::findFirstWrongOp() const {
  Region &body = entry->getRegion(0);
  if (!body.hasOneBlock())
    return createStringError("the function has several blocks");
  auto &ops = body.front().getOperations();
  size_t right = 0, wrong = ops.size() - 1;
  while (right + 1 < wrong) {
    size_t middle = (right + wrong) / 2;
    Expected<bool> agrees = agreesAfter(middle);
    if (!agrees)
      return agrees.takeError();
    (*agrees ? right : wrong) = middle;
  }
  return &*std::next(ops.begin(), static_cast<ptrdiff_t>(right));
}

Error qops::verifyOutputs(raw_ostream &os, const SourceModule &source,
                          const CompileOptions &options,
                          ArrayRef<ArrayView> inputs,
                          ArrayRef<OwnedArray> outputs,
                          std::optional<double> tolerance) {
  Expected<func::FuncOp> entry = findEntry(source.get(), options.entry);
  if (!entry)
    return entry.takeError();
  Verifier verifier{source, *entry, options, inputs, tolerance};
  auto difference = verifier.compare(source, outputs);
  if (!difference)
    return difference.takeError();

  if (!*difference) {
    for (auto [index, isInexact] : llvm::enumerate(findInexactOutputs(*entry)))
      os << "output " << index << " matches the reference "
         << (isInexact && tolerance
                 ? formatv("within the tolerance of a float sum ({0:e0})",
                           *tolerance)
                       .str()
                 : "exactly")
         << '\n';
    return Error::success();
  }

  std::string message = "the reference disagrees: " + **difference + "\n";
  if (Expected<Operation *> op = verifier.findFirstWrongOp())
    message += formatv("{0}'{1}' is the first op that differs",
                       getLocationPrefix((*op)->getLoc()),
                       (*op)->getName().getStringRef());
  else
    message += "cannot tell which op differs: " + toString(op.takeError());
  return createStringError(message);
}
