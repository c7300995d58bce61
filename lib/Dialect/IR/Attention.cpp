//===- Attention.cpp - What the operands of an attention must be ----------===//

#include "qops/Dialect/IR/Attention.h"

#include "mlir/IR/TypeUtilities.h"
#include "qops/Dialect/IR/Geometry.h"
#include "qops/Dialect/IR/Limits.h"

#include <cmath>

using namespace mlir;
using namespace mlir::qops;

namespace {
/// A set of element types, and what messages call it.
struct Elements {
  bool (*contains)(Type);
  StringLiteral names;
};

/// Checks one tensor or buffer. Each check reports its failure and returns
/// false, so that a verifier is one conjunction.
class ShapedVerifier {
public:
  ShapedVerifier(Operation *op, StringRef name, Value value)
      : op(op), name(name), type(cast<ShapedType>(value.getType())) {}

  InFlightDiagnostic error() const { return op->emitOpError() << name << " "; }

  bool is(int64_t rank, const Elements &elements) const {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (tensor && tensor.getEncoding())
      error() << "has an encoding, expected a plain tensor";
    else if (type.getRank() != rank)
      error() << "has rank " << type.getRank() << ", expected " << rank;
    else if (!elements.contains(type.getElementType()))
      error() << "has element type " << type.getElementType() << ", expected "
              << elements.names;
    else
      return succeeded(
          verifyElementCount(type.getShape(), [&] { return error(); }));
    return false;
  }

  /// The first `stretching` dimensions may also be 1.
  bool hasShape(ArrayRef<int64_t> expected, size_t stretching = 0) const {
    for (auto [dim, size] : llvm::enumerate(type.getShape())) {
      if (mayBeEqual(size, expected[dim]) || (size == 1 && dim < stretching))
        continue;
      error() << "has dimensions " << formatShape(type.getShape())
              << ", expected " << (stretching ? "them to broadcast to " : "")
              << formatShape(expected);
      return false;
    }
    return true;
  }

  bool hasStaticSize(int64_t dim, StringRef unit, int64_t most) const {
    int64_t size = type.getDimSize(dim);
    if (size >= 1 && size <= most)
      return true;
    error() << "has "
            << (ShapedType::isDynamic(size) ? "?" : std::to_string(size)) << " "
            << unit << " in dimension " << dim
            << ", expected a static number from 1 to " << most;
    return false;
  }

private:
  Operation *op;
  StringRef name;
  ShapedType type;
};
} // namespace

static bool isReal(Type type) {
  return type.isF32() || type.isF16() || type.isBF16();
}

constexpr Elements kReals = {isReal, "f32, f16 or bf16"};
constexpr Elements kSingles = {[](Type type) { return type.isF32(); }, "f32"};
constexpr Elements kRealsOrCodes = {
    [](Type type) { return isReal(type) || type.isSignlessInteger(8); },
    "f32, f16, bf16 or i8"};
constexpr Elements kRealsOrFlags = {
    [](Type type) { return isReal(type) || type.isSignlessInteger(1); },
    "i1, f32, f16 or bf16"};
constexpr Elements kIntegers = {[](Type type) {
                                  return type.isSignlessInteger(32) ||
                                         type.isSignlessInteger(64);
                                },
                                "i32 or i64"};

static bool areHeads(Operation *op, StringRef name, const Heads &heads,
                     const Elements &elements) {
  constexpr int64_t kMostHeads = 1 << 16;
  ShapedVerifier check(op, name, heads.value);
  return check.is(4, elements) &&
         check.hasStaticSize(heads.headAxis, "heads", kMostHeads) &&
         check.hasStaticSize(3, "features", kLargestHeadSize);
}

static bool haveScalesIfCodes(Operation *op, StringRef name,
                              StringRef scalesName, const Heads &heads) {
  Type element = heads.getType().getElementType();
  if (element.isInteger() != static_cast<bool>(heads.scales)) {
    op->emitOpError() << name << " has element type " << element
                      << ", expected " << scalesName
                      << " with i8 and only then";
    return false;
  }
  if (!heads.scales)
    return true;
  ShapedVerifier check(op, scalesName, heads.scales);
  return check.is(4, kSingles) && check.hasShape(heads.getType().getShape(), 4);
}

static int64_t getBetterKnown(int64_t lhs, int64_t rhs) {
  return ShapedType::isDynamic(lhs) ? rhs : lhs;
}

static LogicalResult verifyOptions(Operation *op, const Attention &a) {
  if (!std::isfinite(a.scale))
    return op->emitOpError()
           << "scale is " << a.scale << ", expected it finite";
  if (a.softcap && (!std::isnormal(*a.softcap) || *a.softcap < 0))
    return op->emitOpError() << "softcap is " << *a.softcap
                             << ", expected it positive and normal";
  if (a.window && (*a.window < 1 || *a.window > INT32_MAX))
    return op->emitOpError()
           << "window is " << *a.window << ", expected 1 to " << INT32_MAX;
  if (!a.isCausal && (a.window || a.offsets))
    return op->emitOpError() << "has " << (a.window ? "a window" : "offsets")
                             << ", expected it to be causal as well";
  return success();
}

LogicalResult Attention::verify(Operation *op) const {
  if (failed(verifyOptions(op, *this)) ||
      !areHeads(op, "queries", queries, kReals) ||
      !areHeads(op, "keys", keys, kRealsOrCodes) ||
      !areHeads(op, "values", values, kRealsOrCodes) ||
      !areHeads(op, "result", result, kReals))
    return failure();
  int64_t heads = queries.getCount(), shared = keys.getCount();
  if (heads % shared != 0)
    return op->emitOpError()
           << "keys has " << shared
           << " heads, expected a divisor of the queries' " << heads;

  int64_t batch = getBetterKnown(
      queries.getBatch(), getBetterKnown(keys.getBatch(), values.getBatch()));
  int64_t length = getBetterKnown(keys.getLength(), values.getLength());
  auto fits = [&](StringRef name, const Heads &x, int64_t count,
                  int64_t positions, int64_t width) {
    return ShapedVerifier(op, name, x.value)
        .hasShape(x.arrange(batch, count, positions, width));
  };
  auto isAbsentOr = [&](StringRef name, Value value, const Elements &elements,
                        ArrayRef<int64_t> shape, size_t stretching = 0) {
    if (!value)
      return true;
    ShapedVerifier check(op, name, value);
    return check.is(shape.size(), elements) &&
           check.hasShape(shape, stretching);
  };
  return success(
      fits("keys", keys, shared, length, queries.getWidth()) &&
      fits("values", values, shared, length, values.getWidth()) &&
      fits("result", result, heads, queries.getLength(), values.getWidth()) &&
      haveScalesIfCodes(op, "keys", "key_scales", keys) &&
      haveScalesIfCodes(op, "values", "value_scales", values) &&
      isAbsentOr("mask", mask, kRealsOrFlags,
                 {batch, heads, queries.getLength(), length}, 4) &&
      isAbsentOr("lengths", lengths, kIntegers, batch) &&
      isAbsentOr("offsets", offsets, kIntegers, batch) &&
      isAbsentOr("sinks", sinks, kSingles, heads));
}

LogicalResult qops::verifyHeadAxes(Operation *op, ArrayRef<int64_t> axes) {
  if (axes.size() == 4 &&
      llvm::all_of(axes, [](int64_t axis) { return axis == 1 || axis == 2; }))
    return success();
  return op->emitOpError() << "head_axes is [" << axes
                           << "], expected 4 numbers, each 1 or 2";
}

LogicalResult qops::verifyRotary(Operation *op, const Heads &input, Value cos,
                                 Value sin, Value positions) {
  if (input.headAxis != 1 && input.headAxis != 2)
    return op->emitOpError()
           << "head_axis is " << input.headAxis << ", expected 1 or 2";
  ShapedVerifier ofInput(op, "input", input.value), ofCos(op, "cos", cos),
      ofSin(op, "sin", sin), ofResult(op, "result", op->getResult(0));
  int64_t rank = positions ? 2 : 3;
  if (!ofInput.is(4, kReals) ||
      !ofInput.hasStaticSize(3, "features", INT32_MAX) ||
      !ofResult.is(4, kReals) || !ofResult.hasShape(input.getType().getShape()))
    return failure();
  for (const ShapedVerifier &table : {ofCos, ofSin})
    if (!table.is(rank, kReals) ||
        !table.hasStaticSize(rank - 1, "angles", input.getWidth() / 2))
      return failure();
  ArrayRef<int64_t> shape = cast<ShapedType>(cos.getType()).getShape();
  if (!ofSin.hasShape(shape))
    return failure();
  if (!positions) {
    int64_t expected[] = {input.getBatch(), input.getLength(), shape.back()};
    return success(ofCos.hasShape(expected, 1) && ofSin.hasShape(expected, 1));
  }
  ShapedVerifier ofPositions(op, "positions", positions);
  return success(
      ofPositions.is(2, kIntegers) &&
      ofPositions.hasShape({input.getBatch(), input.getLength()}, 1));
}
