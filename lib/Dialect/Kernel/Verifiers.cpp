//===- Verifiers.cpp - What makes a contraction well formed ---------------===//

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "qops/Packing/SafeGroups.h"

using namespace mlir;
using namespace mlir::qkernel;

/// Upstream calls these pure, but a CPU traps if their divisor is 0.
static bool mayDivideByZero(Operation *op) {
  return isa<arith::RemSIOp, arith::RemUIOp, arith::FloorDivSIOp>(op) &&
         getConstantIntValue(op->getOperand(1)).value_or(0) < 1;
}

bool qkernel::isAllowedInEpilogue(Operation *op) {
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  return op->getNumRegions() == 0 && isPure(op) && !mayDivideByZero(op) &&
         llvm::all_of(op->getOperandTypes(), isScalar) &&
         llvm::all_of(op->getResultTypes(), isScalar) &&
         (op->hasTrait<OpTrait::Vectorizable>() ||
          op->hasTrait<OpTrait::ConstantLike>() ||
          isa<affine::AffineApplyOp>(op));
}

/// Whether `type` is what an op on buffers, or else one on tensors, can read.
static bool isOperandKind(Type type, bool isOnBuffers) {
  auto buffer = dyn_cast<MemRefType>(type);
  return isOnBuffers ? buffer && buffer.getLayout().isIdentity() &&
                           !buffer.getMemorySpace()
                     : isa<RankedTensorType>(type);
}

static LogicalResult verifyOperandKinds(Operation *op, bool isOnBuffers) {
  auto packed = dyn_cast<PackedContractOp>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    Type type = operand.get().getType();
    // What is prefetched may be a part of a buffer.
    if (packed && packed.getPrefetch() &&
        &operand == &packed.getPrefetchMutable()[0])
      type = MemRefType::Builder(cast<MemRefType>(type)).setLayout({});
    if (!type.isIntOrIndexOrFloat() &&
        !(isOperandKind(type, isOnBuffers) &&
          getElementTypeOrSelf(type).isIntOrIndexOrFloat()))
      return op->emitOpError()
             << "has an operand of type " << type << ", expected a number or "
             << (isOnBuffers ? "a dense buffer" : "a tensor") << " of numbers";
  }
  return success();
}

static bool hasPositiveDivisors(AffineExpr index) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return true;
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  bool divides = index.getKind() != AffineExprKind::Add &&
                 index.getKind() != AffineExprKind::Mul;
  return (!divides || (divisor && divisor.getValue() > 0)) &&
         hasPositiveDivisors(binary.getLHS()) &&
         hasPositiveDivisors(binary.getRHS());
}

namespace {
/// How the indices of an operand relate to its sizes.
enum class Extent : uint8_t {
  /// An index that is one loop runs through its whole dimension.
  Whole,
  /// The operand may be larger than the loops need.
  Within,
};

/// Checks what `contract` and `packed_contract` have in common.
template <typename Op>
class ContractionVerifier {
public:
  explicit ContractionVerifier(Op op)
      : op(op), rank(op.getParallelSizes().size()),
        sizes(llvm::to_vector(llvm::concat<const int64_t>(
            op.getParallelSizes(), op.getReductionSizes()))),
        sumType(op.getInputFormat().getSumType()) {}

  /// `haloDims` are those of the input that may be read beyond their ends.
  LogicalResult verifyCommon(Extent inputExtent, ArrayRef<int64_t> haloDims,
                             Type resultElement) {
    return success(
        succeeded(verifySizes("parallel", op.getParallelSizes(),
                              op.getDynamicParallelSizes())) &&
        succeeded(verifySizes("reduction", op.getReductionSizes(),
                              op.getDynamicReductionSizes())) &&
        succeeded(verifyFormats()) &&
        succeeded(verifyAccess("input", op.getInput(), op.getInputMap(),
                               inputExtent, haloDims)) &&
        succeeded(verifyZeroPoint("input's zero point", op.getInputZeroPoint(),
                                  op.getInputZeroPointMap())) &&
        succeeded(verifyZeroPoint("weights' zero point",
                                  op.getWeightsZeroPoint(),
                                  op.getWeightsZeroPointMap())) &&
        succeeded(verifyEpilogue(resultElement)));
  }

  LogicalResult verifyAccess(StringRef role, Value value, AffineMap map,
                             Extent extent = Extent::Whole,
                             ArrayRef<int64_t> haloDims = {});

  /// For what is read once for each result.
  LogicalResult verifyResultAccess(StringRef role, Value value, AffineMap map) {
    if (failed(verifyAccess(role, value, map)))
      return failure();
    for (unsigned dim : llvm::seq<unsigned>(rank, sizes.size()))
      if (map.isFunctionOfDim(dim))
        return op.emitOpError()
               << "reads its " << role << " along the reduction loop d" << dim;
    return success();
  }

  LogicalResult verifyInitial(Value value, AffineMap map) {
    return success(succeeded(verifyElement("initial", value, sumType)) &&
                   succeeded(verifyResultAccess("initial", value, map)));
  }

  LogicalResult verifyLoopList(StringRef role, ArrayRef<int64_t> loops,
                               int64_t first) {
    for (int64_t loop : loops) {
      if (loop < first || loop >= static_cast<int64_t>(sizes.size()))
        return op.emitOpError() << "has loop " << loop << " in '" << role
                                << "', expected ascending loops from " << first
                                << " to " << sizes.size() - 1;
      first = loop + 1;
    }
    return success();
  }

private:
  LogicalResult verifyElement(StringRef role, Value value, Type expected) {
    if (getElementTypeOrSelf(value) == expected)
      return success();
    return op.emitOpError() << "has " << value.getType() << " as its " << role
                            << ", expected elements of " << expected;
  }

  LogicalResult verifySizes(StringRef kind, ArrayRef<int64_t> known,
                            ValueRange dynamic);
  LogicalResult verifyFormats();
  LogicalResult verifyZeroPoint(StringRef role, Value value,
                                std::optional<AffineMap> map);
  LogicalResult verifyEpilogue(Type resultElement);

  Op op;
  size_t rank;
  SmallVector<int64_t> sizes;
  Type sumType;
};
} // namespace

template <typename Op>
LogicalResult ContractionVerifier<Op>::verifySizes(StringRef kind,
                                                   ArrayRef<int64_t> known,
                                                   ValueRange dynamic) {
  if (known.empty())
    return op.emitOpError() << "has no " << kind << " loop";
  for (int64_t size : known)
    if (size < 1 && ShapedType::isStatic(size))
      return op.emitOpError() << "has a " << kind << " loop of size " << size
                              << ", expected at least 1";
  return verifyListOfOperandsOrIntegers(op, kind, known.size(), known, dynamic);
}

template <typename Op>
LogicalResult ContractionVerifier<Op>::verifyFormats() {
  FormatAttr input = op.getInputFormat(), weights = op.getWeightsFormat();
  if (input.isFloat() != weights.isFloat())
    return op.emitOpError()
           << "multiplies " << input.getNumber() << " by "
           << weights.getNumber() << ", expected two integers or two floats";
  return success(succeeded(verifyElement("input", op.getInput(),
                                         input.getStorageType())) &&
                 succeeded(verifyElement("weights", op.getWeights(),
                                         weights.getStorageType())));
}

template <typename Op>
LogicalResult
ContractionVerifier<Op>::verifyAccess(StringRef role, Value value,
                                      AffineMap map, Extent extent,
                                      ArrayRef<int64_t> haloDims) {
  auto type = dyn_cast<ShapedType>(value.getType());
  ArrayRef<int64_t> shape = type ? type.getShape() : ArrayRef<int64_t>();
  if (map.getNumDims() != sizes.size() || map.getNumSymbols() != 0 ||
      map.getNumResults() != shape.size())
    return op.emitOpError()
           << "has " << map.getNumResults() << " indices in "
           << map.getNumDims() << " loops for its " << role << ", expected "
           << shape.size() << " in " << sizes.size() << ", without symbols";

  if (!llvm::all_of(map.getResults(), hasPositiveDivisors))
    return op.emitOpError() << "divides an index of its " << role
                            << " by what is not a positive constant";

  SmallVector<std::optional<int64_t>> firsts(sizes.size(), 0), lasts;
  for (int64_t size : sizes)
    lasts.push_back(ShapedType::isStatic(size) ? std::optional(size - 1)
                                               : std::nullopt);
  for (auto [dim, index, size] : llvm::enumerate(map.getResults(), shape)) {
    if (llvm::is_contained(haloDims, dim))
      continue;
    auto getBound = [&, index = index](bool isUpper) {
      return getBoundForAffineExpr(index, sizes.size(), 0, firsts, lasts,
                                   isUpper);
    };
    std::optional<int64_t> first = getBound(false), last = getBound(true);
    bool mustReachEnd = extent == Extent::Whole && isa<AffineDimExpr>(index);
    if (first && *first < 0)
      return op.emitOpError() << "reads dimension " << dim << " of its " << role
                              << " from " << *first;
    if (last && ShapedType::isStatic(size) &&
        (*last >= size || (mustReachEnd && *last + 1 != size)))
      return op.emitOpError()
             << "reads " << *last + 1 << " elements along dimension " << dim
             << " of its " << role << ", which has " << size;
  }
  return success();
}

template <typename Op>
LogicalResult
ContractionVerifier<Op>::verifyZeroPoint(StringRef role, Value value,
                                         std::optional<AffineMap> map) {
  if (!value && !map)
    return success();
  if (!value || !map)
    return op.emitOpError() << "needs both a value and a map for its " << role;
  if (isa<FloatType>(sumType))
    return op.emitOpError() << "has a zero point, but multiplies floats";
  if (failed(verifyElement(role, value, sumType)))
    return failure();
  SmallVector<int64_t> known;
  if (DenseIntElementsAttr elements; matchPattern(value, m_Constant(&elements)))
    llvm::append_range(known, elements.getValues<int32_t>());
  else if (std::optional<int64_t> scalar = getConstantIntValue(value))
    known.push_back(*scalar);
  for (int64_t zeroPoint : known)
    if (zeroPoint < INT8_MIN || zeroPoint > UINT8_MAX)
      return op.emitOpError() << "has " << zeroPoint << " as its " << role
                              << ", expected -128 to 255";
  return verifyAccess(role, value, *map);
}

template <typename Op>
LogicalResult ContractionVerifier<Op>::verifyEpilogue(Type resultElement) {
  ValueRange inputs = op.getEpilogueInputs();
  ArrayRef<Attribute> maps;
  if (ArrayAttr list = op.getEpilogueMapsAttr())
    maps = list.getValue();
  if (maps.size() != inputs.size() ||
      (op.getEpilogue().empty() && !inputs.empty()))
    return op.emitOpError() << "needs a map for each input of its epilogue, "
                               "and a body that reads them";
  Type made = sumType;
  if (!op.getEpilogue().empty()) {
    Block &body = op.getEpilogue().front();
    SmallVector<Type> expected = {sumType};
    for (auto [input, map] : llvm::zip(inputs, maps)) {
      if (failed(verifyResultAccess("epilogue's input", input,
                                    cast<AffineMapAttr>(map).getValue())))
        return failure();
      expected.push_back(getElementTypeOrSelf(input));
    }
    if (body.getNumArguments() > expected.size())
      expected.append(rank, IndexType::get(op.getContext()));
    if (!llvm::equal(body.getArgumentTypes(), expected))
      return op.emitOpError()
             << "has an epilogue that takes (" << body.getArgumentTypes()
             << "), expected (" << expected << ")";
    auto yield = dyn_cast<YieldOp>(body.back());
    if (!yield)
      return body.back().emitOpError(
          "ends an epilogue, expected qkernel.yield");
    for (Operation &nested : body.without_terminator())
      if (!isAllowedInEpilogue(&nested))
        return nested.emitOpError("is in an epilogue, expected an elementwise "
                                  "op on scalars that cannot trap");
    made = yield.getValue().getType();
  }
  if (made != resultElement || !made.isIntOrIndexOrFloat())
    return op.emitOpError() << "computes " << made << ", but its result has "
                            << resultElement << "; expected one type of number";
  return success();
}

static LogicalResult verifyResultShape(Operation *op, ArrayRef<int64_t> shape,
                                       ArrayRef<int64_t> parallelSizes) {
  if (shape == parallelSizes)
    return success();
  return op->emitOpError() << "has a result whose shape is not that of its "
                              "parallel loops";
}

static LogicalResult verifySchedule(Operation *op, ScheduleAttr schedule) {
  const auto *verifier =
      op->getDialect()->getRegisteredInterface<ScheduleVerifier>();
  return schedule && verifier ? verifier->verify(op, schedule) : success();
}

/// A name without a dialect's prefix can only be a misspelling.
static LogicalResult verifyNoStrayAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op->emitOpError() << "has no attribute " << attribute.getName();
  return success();
}

/// A loop has the size of each dimension that it alone indexes, so a size that
/// the input or the weights show cannot be left to a value.
static LogicalResult verifyShownSizes(ContractOp op) {
  auto sizes = llvm::to_vector(llvm::concat<const int64_t>(
      op.getParallelSizes(), op.getReductionSizes()));
  for (auto [type, map] :
       {std::pair(op.getInput().getType(), op.getInputMap()),
        std::pair(op.getWeights().getType(), op.getWeightsMap())})
    for (auto [size, index] : llvm::zip(type.getShape(), map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && ShapedType::isStatic(size) &&
          ShapedType::isDynamic(sizes[loop.getPosition()]))
        return op.emitOpError()
               << "has a value as the size of loop d" << loop.getPosition()
               << ", expected " << size << " as in the operand that it indexes";
  return success();
}

LogicalResult ContractOp::verifyRegions() {
  ContractionVerifier<ContractOp> verifier(*this);
  return success(
      succeeded(verifyNoStrayAttributes(*this)) &&
      succeeded(verifyOperandKinds(*this, /*isOnBuffers=*/false)) &&
      succeeded(verifier.verifyCommon(Extent::Whole, /*haloDims=*/{},
                                      getType().getElementType())) &&
      succeeded(
          verifier.verifyAccess("weights", getWeights(), getWeightsMap())) &&
      succeeded(verifyShownSizes(*this)) &&
      succeeded(verifier.verifyInitial(getInitial(), getInitialMap())) &&
      succeeded(
          verifyResultShape(*this, getType().getShape(), getParallelSizes())) &&
      succeeded(verifySchedule(*this, getScheduleAttr())));
}

ShapedType PackedContractOp::getOutputType() {
  return cast<ShapedType>(getOutput() ? Type(getOutput().getType())
                                      : getResult().getType());
}

static LogicalResult verifyHalo(PackedContractOp op) {
  ArrayRef<int64_t> dims = op.getHaloDims().value_or(ArrayRef<int64_t>());
  ArrayRef<int64_t> sizes = op.getHaloSizes().value_or(ArrayRef<int64_t>());
  auto input = cast<ShapedType>(op.getInput().getType());
  Value value = op.getHaloValue();
  if (static_cast<bool>(value) != op.getHaloDims().has_value() ||
      static_cast<bool>(value) != op.getHaloSizes().has_value() ||
      (value && value.getType() != input.getElementType()))
    return op.emitOpError()
           << "needs a value of type " << input.getElementType()
           << ", sizes and dimensions for its halo";
  for (int64_t dim : dims)
    if (dim < 0 || dim + 1 >= input.getRank() || llvm::count(dims, dim) > 1)
      return op.emitOpError() << "has a halo along dimension " << dim
                              << ", expected each of the input's at most once, "
                                 "and not the last";
  return verifyListOfOperandsOrIntegers(op, "halo", dims.size(), sizes,
                                        op.getDynamicHaloSizes());
}

LogicalResult PackedContractOp::verifyRegions() {
  if (static_cast<bool>(getOutput()) == static_cast<bool>(getResult()))
    return emitOpError("needs either a result, or a buffer to write into");
  ContractionVerifier<PackedContractOp> verifier(*this);
  auto rank = static_cast<int64_t>(getParallelSizes().size());
  if (failed(verifyNoStrayAttributes(*this)) ||
      failed(verifyOperandKinds(*this, static_cast<bool>(getOutput()))) ||
      failed(verifyHalo(*this)) ||
      failed(verifier.verifyCommon(Extent::Within,
                                   getHaloDims().value_or(ArrayRef<int64_t>()),
                                   getOutputType().getElementType())) ||
      failed(
          verifier.verifyLoopList("contiguous", getContiguousLoops(), rank)) ||
      failed(verifier.verifyLoopList("along", getWeightsLoops(), 0)))
    return failure();

  auto factors = static_cast<int64_t>(getInitial().size());
  if (factors == 0 || getInitialMaps().size() != getInitial().size() ||
      llvm::any_of(
          getFactorsPerTerm(),
          [&](int64_t count) { return count < 1 || count > factors; }) ||
      llvm::sum_of(getFactorsPerTerm()) != factors)
    return emitOpError("needs a map and a term for each initial factor");
  for (auto [factor, map] : llvm::zip(
           getInitial(), getInitialMaps().getAsValueRange<AffineMapAttr>()))
    if (failed(verifier.verifyInitial(factor, map)))
      return failure();

  return success(succeeded(verifyResultShape(*this, getOutputType().getShape(),
                                             getParallelSizes())) &&
                 succeeded(verifySchedule(*this, getSchedule())));
}

SmallVector<Type> GroupWeightsOp::getPackedTypes(ShapedType matrix,
                                                 LayoutAttr layout) {
  int64_t width = layout.getSizes()[0];
  QopsGrouping grouping = {width, layout.getSizes()[1],
                           layout.getKind() == LayoutKind::FlippedGroups};
  int64_t panels = matrix.getDimSize(0) *
                   llvm::divideCeilSigned(matrix.getDimSize(1), width);
  int64_t steps =
      panels *
      qopsGetMaxLines(grouping, matrix.getDimSize(2) *
                                    qops::getMaxSlots(matrix.getDimSize(3)));
  Type i64 = IntegerType::get(matrix.getContext(), 64);
  return {
      RankedTensorType::get(steps * width * qops::kSlotInputs,
                            matrix.getElementType()),
      RankedTensorType::get(steps, i64),
      RankedTensorType::get(panels * qopsCountGroupKinds(grouping) + 1, i64)};
}

LogicalResult GroupWeightsOp::verify() {
  constexpr int64_t kWidestPanel = 512;
  auto matrix = cast<ShapedType>(getMatrix().getType());
  if (matrix.getRank() != 4 || !matrix.hasStaticShape() ||
      !matrix.getElementType().isSignlessInteger(8) ||
      matrix.getNumElements() == 0 || matrix.getDimSize(3) < qops::kSlotInputs)
    return emitOpError() << "has the matrix " << matrix
                         << ", expected i8 of four static sizes, the last at "
                            "least "
                         << qops::kSlotInputs;
  ArrayRef<int64_t> sizes = getLayout().getSizes();
  if (!getLayout().hasGroups() || sizes.size() != 2 || sizes[0] < 1 ||
      sizes[0] > kWidestPanel || sizes[1] < 1 || sizes[1] > kQopsLargestGroup)
    return emitOpError() << "has " << getLayout()
                         << ", expected safe_groups or flipped_groups of 1 to "
                         << kWidestPanel << " columns and 1 to "
                         << kQopsLargestGroup << " steps";
  bool isOnBuffers = isa<MemRefType>(matrix);
  if (failed(verifyNoStrayAttributes(*this)) ||
      failed(verifyOperandKinds(*this, isOnBuffers)))
    return failure();
  SmallVector<Type> expected = getPackedTypes(matrix, getLayout());
  SmallVector<Type> actual(getResultTypes());
  for (Type buffer : getOutputs().getTypes())
    actual.push_back(memref::getTensorTypeFromMemRefType(buffer));
  if (actual != expected || (isOnBuffers && getNumResults() != 0))
    return emitOpError() << "makes " << actual << ", expected " << expected
                         << (isOnBuffers ? " in buffers" : "");
  return success();
}
