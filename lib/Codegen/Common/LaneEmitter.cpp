//===- LaneEmitter.cpp - Several iterations of a body at once -------------===//

#include "LaneEmitter.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace mlir::qops;

/// Whether every op of `block` can be vectorized. `varying` holds the values
/// that differ between lanes, and gains those that `block` defines.
static bool canEmitBlock(Block &block, unsigned dim, DenseSet<Value> &varying) {
  auto varies = [&](Value value) { return varying.contains(value); };
  for (Operation &op : block.without_terminator()) {
    bool isVarying = llvm::any_of(op.getOperands(), varies);
    if (auto index = dyn_cast<linalg::IndexOp>(op)) {
      isVarying = index.getDim() == dim;
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      varying.insert_range(loop.getRegionIterArgs());
      if (llvm::any_of(op.getOperands().take_front(3), varies) ||
          !canEmitBlock(*loop.getBody(), dim, varying))
        return false;
      isVarying = true;
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      if (isVarying || !branch.elseBlock() ||
          !canEmitBlock(*branch.thenBlock(), dim, varying) ||
          !canEmitBlock(*branch.elseBlock(), dim, varying))
        return false;
      isVarying = true;
    } else if (!isa<memref::LoadOp, affine::AffineApplyOp>(op) &&
               (op.getNumRegions() > 0 || !isMemoryEffectFree(&op) ||
                (isVarying && !op.hasTrait<OpTrait::Vectorizable>()))) {
      return false;
    }
    if (!isVarying)
      continue;
    if (!llvm::all_of(op.getResultTypes(),
                      [](Type t) { return t.isIntOrIndexOrFloat(); }))
      return false;
    varying.insert_range(op.getResults());
  }
  return true;
}

bool LaneEmitter::canEmit(linalg::GenericOp op, unsigned dim) {
  DenseSet<Value> varying;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!getElementTypeOrSelf(operand.get()).isIntOrIndexOrFloat())
      return false;
    if (op.isDpsInit(&operand) ||
        op.getMatchingIndexingMap(&operand).isFunctionOfDim(dim))
      varying.insert(op.getMatchingBlockArgument(&operand));
  }
  return canEmitBlock(*op.getBody(), dim, varying);
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Lanes LaneEmitter::getConsecutive(Value first, int64_t divisor) const {
  Lanes lanes(first);
  if (width > 1)
    llvm::append_range(lanes.offsets, llvm::seq(width));
  lanes.divisor = getConstantIntValue(first).value_or(divisor);
  return lanes;
}

Value LaneEmitter::materialize(const Lanes &lanes) {
  if (lanes.isVector() || width == 1)
    return lanes.value;
  VectorType type = getVectorType(lanes.value.getType());
  Value splat = b.createOrFold<vector::BroadcastOp>(type, lanes.value);
  if (lanes.offsets.empty())
    return splat;
  return b.add(
      splat, arith::ConstantOp::create(b, b.getIndexVectorAttr(lanes.offsets)));
}

SmallVector<Value> LaneEmitter::materializeAll(ArrayRef<Lanes> all) {
  return llvm::map_to_vector(
      all, [&](const Lanes &lanes) { return materialize(lanes); });
}

/// The result as a base and offsets, where it has that form. Divisions round
/// down.
std::optional<Lanes> LaneEmitter::applyToOffsets(AffineExprKind kind,
                                                 const Lanes &lhs,
                                                 const Lanes &rhs) {
  if (lhs.isVector() || rhs.isVector() || (lhs.isUniform() && rhs.isUniform()))
    return std::nullopt;
  if (lhs.isUniform())
    return kind == AffineExprKind::Add || kind == AffineExprKind::Mul
               ? applyToOffsets(kind, rhs, lhs)
               : std::nullopt;

  Lanes result = lhs;
  std::optional<int64_t> constant =
      rhs.isUniform() ? getConstantIntValue(rhs.value) : std::nullopt;
  if (kind == AffineExprKind::Add) {
    result.value = b.add(lhs.value, rhs.value);
    result.divisor = std::gcd(lhs.divisor, constant.value_or(rhs.divisor));
    for (auto [sum, offset] : llvm::zip(result.offsets, rhs.offsets))
      sum += offset;
    return result;
  }
  if (!constant || !llvm::isInt<32>(*constant))
    return std::nullopt;
  if (kind == AffineExprKind::Mul) {
    result.value = b.mul(lhs.value, *constant);
    result.divisor = 1;
    for (int64_t &offset : result.offsets)
      offset *= *constant;
    return result;
  }
  if (kind == AffineExprKind::CeilDiv || *constant <= 0 ||
      lhs.divisor % *constant != 0)
    return std::nullopt;
  bool isMod = kind == AffineExprKind::Mod;
  result.value =
      isMod ? b.index(0) : b.createOrFold<arith::DivSIOp>(lhs.value, rhs.value);
  result.divisor = isMod ? 0 : lhs.divisor / *constant;
  for (int64_t &offset : result.offsets)
    offset = isMod ? llvm::mod(offset, *constant)
                   : llvm::divideFloorSigned(offset, *constant);
  return result;
}

Lanes LaneEmitter::apply(AffineExprKind kind, const Lanes &lhs,
                         const Lanes &rhs) {
  if (std::optional<Lanes> result = applyToOffsets(kind, lhs, rhs))
    return *result;
  bool isUniform = lhs.isUniform() && rhs.isUniform();
  Value left = isUniform ? lhs.value : materialize(lhs);
  Value right = isUniform ? rhs.value : materialize(rhs);
  if (kind == AffineExprKind::Add)
    return b.add(left, right);
  if (kind == AffineExprKind::Mul)
    return b.mul(left, right);
  if (kind == AffineExprKind::CeilDiv)
    return b.createOrFold<arith::CeilDivSIOp>(left, right);
  Value quotient = b.createOrFold<arith::FloorDivSIOp>(left, right);
  return kind == AffineExprKind::FloorDiv ? quotient
                                          : b.sub(left, b.mul(quotient, right));
}

Lanes LaneEmitter::evaluate(AffineExpr expr, ArrayRef<Lanes> position) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return position[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return b.index(constant.getValue());
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Lanes lhs = evaluate(binary.getLHS(), position);
  return apply(expr.getKind(), lhs, evaluate(binary.getRHS(), position));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

static bool holdsVectors(Value buffer) {
  return isLaidOutAsInVectors(getElementTypeOrSelf(buffer)) &&
         cast<MemRefType>(buffer.getType()).isLastDimUnitStride();
}

SmallVector<Value> LaneEmitter::getLane(ArrayRef<Lanes> indices, int64_t lane) {
  return llvm::map_to_vector(indices, [&](const Lanes &index) -> Value {
    if (index.isVector())
      return b.createOrFold<vector::ExtractOp>(index.value, lane);
    return index.isUniform() ? index.value
                             : b.add(index.value, index.offsets[lane]);
  });
}

bool LaneEmitter::isContiguous(Value buffer, ArrayRef<Lanes> indices) const {
  return llvm::all_of(indices.drop_back(), std::mem_fn(&Lanes::isUniform)) &&
         llvm::equal(indices.back().offsets, llvm::seq(width)) &&
         holdsVectors(buffer);
}

/// Loads the segment of each row that the lanes touch, and shuffles the
/// elements into place. Some lane reads each end of a segment, so it is in
/// bounds. Returns null if a scalar load for each lane is no worse.
Value LaneEmitter::loadSegments(Value buffer, ArrayRef<Lanes> indices) {
  if (llvm::any_of(indices, std::mem_fn(&Lanes::isVector)) ||
      indices.back().isUniform() || !holdsVectors(buffer))
    return {};
  ArrayRef<int64_t> columns = indices.back().offsets;
  std::map<SmallVector<int64_t>, SmallVector<int64_t>> lanesOfRow;
  for (int64_t lane : llvm::seq(width)) {
    auto row =
        llvm::map_to_vector(indices.drop_back(), [&](const Lanes &index) {
          return index.isUniform() ? 0 : index.offsets[lane];
        });
    lanesOfRow[row].push_back(lane);
  }

  struct Segment {
    int64_t firstLane, start, length;
  };
  SmallVector<Segment> segments;
  SmallVector<int64_t> shuffle(width);
  int64_t total = 0;
  for (const auto &[row, lanes] : lanesOfRow) {
    auto [low, high] = std::minmax_element(
        lanes.begin(), lanes.end(),
        [&](int64_t lhs, int64_t rhs) { return columns[lhs] < columns[rhs]; });
    for (int64_t lane : lanes)
      shuffle[lane] = total + columns[lane] - columns[*low];
    segments.push_back({*low, total, columns[*high] - columns[*low] + 1});
    total += segments.back().length;
  }
  if (2 * static_cast<int64_t>(segments.size()) > width || total > 4 * width)
    return {};

  Type element = getElementTypeOrSelf(buffer);
  Value all = b.constant(VectorType::get(total, element), 0);
  for (const Segment &segment : segments) {
    Value piece =
        vector::LoadOp::create(b, VectorType::get(segment.length, element),
                               buffer, getLane(indices, segment.firstLane));
    all = b.createOrFold<vector::InsertStridedSliceOp>(
        piece, all, ArrayRef<int64_t>(segment.start), ArrayRef<int64_t>{1});
  }
  return b.createOrFold<vector::ShuffleOp>(all, all, shuffle);
}

Lanes LaneEmitter::loadAt(Value buffer, ArrayRef<Lanes> indices) {
  if (llvm::all_of(indices, std::mem_fn(&Lanes::isUniform)))
    return Value(memref::LoadOp::create(b, buffer, getLane(indices, 0)));
  VectorType type = getVectorType(getElementTypeOrSelf(buffer));
  if (isContiguous(buffer, indices)) {
    SmallVector<Value> first = getLane(indices, 0);
    if (mask)
      return Value(vector::MaskedLoadOp::create(b, type, buffer, first, mask,
                                                b.constant(type, 0)));
    return Value(vector::LoadOp::create(b, type, buffer, first));
  }
  assert(!mask && "only contiguous accesses can be masked");
  if (Value segments = loadSegments(buffer, indices))
    return segments;
  SmallVector<Value> elements;
  for (int64_t lane : llvm::seq(width))
    elements.push_back(
        memref::LoadOp::create(b, buffer, getLane(indices, lane)));
  return Value(vector::FromElementsOp::create(b, type, elements));
}

Lanes LaneEmitter::load(const Access &access, ArrayRef<Lanes> position) {
  if (!isa<MemRefType>(access.value.getType()))
    return access.value;
  return loadAt(access.value,
                llvm::map_to_vector(access.indices, [&](AffineExpr index) {
                  return evaluate(index, position);
                }));
}

void LaneEmitter::store(const Lanes &element, const Access &access,
                        ArrayRef<Lanes> position) {
  auto indices = llvm::map_to_vector(access.indices, [&](AffineExpr index) {
    return evaluate(index, position);
  });
  Value value = materialize(element);
  if (width == 1) {
    memref::StoreOp::create(b, value, access.value, getLane(indices, 0));
  } else if (!isContiguous(access.value, indices)) {
    assert(!mask && "only contiguous accesses can be masked");
    for (int64_t lane : llvm::seq(width)) {
      Value scalar = b.createOrFold<vector::ExtractOp>(value, lane);
      memref::StoreOp::create(b, scalar, access.value, getLane(indices, lane));
    }
  } else if (mask) {
    vector::MaskedStoreOp::create(b, access.value, getLane(indices, 0), mask,
                                  value);
  } else {
    vector::StoreOp::create(b, value, access.value, getLane(indices, 0));
  }
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Lanes LaneEmitter::lookup(Value value) const {
  auto found = values.find(value);
  return found == values.end() ? Lanes(value) : found->second;
}

/// The result of index arithmetic, if it is still a base and offsets.
std::optional<Lanes> LaneEmitter::followOffsets(Operation &op) {
  using Kind = std::optional<AffineExprKind>;
  Kind kind = TypeSwitch<Operation *, Kind>(&op)
                  .Case([](arith::AddIOp) { return AffineExprKind::Add; })
                  .Case([](arith::MulIOp) { return AffineExprKind::Mul; })
                  .Case([](arith::DivUIOp) { return AffineExprKind::FloorDiv; })
                  .Case([](arith::RemUIOp) { return AffineExprKind::Mod; })
                  .Default([](Operation *) { return std::nullopt; });
  if (!kind)
    return std::nullopt;
  return applyToOffsets(*kind, lookup(op.getOperand(0)),
                        lookup(op.getOperand(1)));
}

/// The values in `loop` that may differ between lanes.
DenseSet<Value> LaneEmitter::findVarying(Operation &loop,
                                         ArrayRef<Lanes> position) const {
  DenseSet<Value> varying;
  auto varies = [&](Value value) {
    return varying.contains(value) || !lookup(value).isUniform();
  };
  auto visit = [&](Operation *op) {
    auto index = dyn_cast<linalg::IndexOp>(op);
    if (auto inner = dyn_cast<scf::ForOp>(op)) {
      for (auto [initial, carried, next, result] :
           llvm::zip(inner.getInits(), inner.getRegionIterArgs(),
                     inner.getYieldedValues(), inner.getResults()))
        if (varies(initial) || varies(next))
          varying.insert_range(ValueRange{carried, result});
    } else if (index ? !position[index.getDim()].isUniform()
                     : op->getNumRegions() > 0 ||
                           llvm::any_of(op->getOperands(), varies)) {
      varying.insert_range(op->getResults());
    }
  };
  for (size_t found = SIZE_MAX;
       std::exchange(found, varying.size()) != varying.size();)
    loop.walk(visit);
  return varying;
}

/// A loop-carried value that is the same in every lane stays a scalar.
void LaneEmitter::emitLoop(Operation &op, ArrayRef<Lanes> position) {
  auto source = cast<scf::ForOp>(op);
  DenseSet<Value> varying = findVarying(op, position);
  auto carry = [&](ValueRange all) {
    SmallVector<Value> carried;
    for (auto [value, result] : llvm::zip(all, op.getResults()))
      carried.push_back(varying.contains(result) ? materialize(lookup(value))
                                                 : lookup(value).value);
    return carried;
  };
  auto loop = scf::ForOp::create(
      b, lookup(source.getLowerBound()).value,
      lookup(source.getUpperBound()).value, lookup(source.getStep()).value,
      carry(source.getInits()), [](OpBuilder &, Location, Value, ValueRange) {},
      source.getUnsignedCmp());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(loop.getBody());
  emit(*source.getBody(), SmallVector<Lanes>(loop.getBody()->getArguments()),
       position);
  scf::YieldOp::create(b, carry(source.getYieldedValues()));
  for (auto [from, to] : llvm::zip(op.getResults(), loop.getResults()))
    values[from] = Lanes(to);
}

void LaneEmitter::emitBranch(Operation &op, ArrayRef<Lanes> position) {
  auto types = llvm::map_to_vector(op.getResultTypes(), [&](Type type) -> Type {
    return width == 1 ? type : getVectorType(type);
  });
  auto branch = scf::IfOp::create(b, types, lookup(op.getOperand(0)).value,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  for (auto [from, to] : llvm::zip(op.getRegions(), branch->getRegions())) {
    b.setInsertionPointToEnd(&to.front());
    scf::YieldOp::create(b, materializeAll(emit(from.front(), {}, position)));
  }
  for (auto [from, to] : llvm::zip(op.getResults(), branch.getResults()))
    values[from] = Lanes(to);
}

void LaneEmitter::emitOp(Operation &op, ArrayRef<Lanes> position) {
  auto operands =
      llvm::map_to_vector(op.getOperands(), [&](Value v) { return lookup(v); });
  std::optional<Lanes> result;
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    result = position[index.getDim()];
  } else if (isa<memref::LoadOp>(op)) {
    result = loadAt(operands[0].value, ArrayRef(operands).drop_front());
  } else if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    AffineMap map = apply.getMap();
    SmallVector<AffineExpr> symbolsAsDims;
    for (unsigned symbol : llvm::seq(map.getNumSymbols()))
      symbolsAsDims.push_back(b.getAffineDimExpr(map.getNumDims() + symbol));
    result = evaluate(map.getResult(0).replaceSymbols(symbolsAsDims), operands);
  } else if (isa<scf::ForOp>(op)) {
    return emitLoop(op, position);
  } else if (auto branch = dyn_cast<scf::IfOp>(op);
             branch && branch.elseBlock()) {
    return emitBranch(op, position);
  } else {
    result = followOffsets(op);
  }
  if (result) {
    values[op.getResult(0)] = *result;
    return;
  }

  bool isUniform = llvm::all_of(operands, std::mem_fn(&Lanes::isUniform));
  IRMapping mapping;
  for (auto [operand, lanes] : llvm::zip(op.getOperands(), operands))
    mapping.map(operand, isUniform ? lanes.value : materialize(lanes));
  // An op with regions gets here only at width 1, so all values are scalars.
  if (op.getNumRegions() > 0)
    for (const auto &[value, lanes] : values)
      if (lanes.value)
        mapping.map(value, lanes.value);
  Operation *copy = b.clone(op, mapping);
  copy->walk([&](linalg::IndexOp index) {
    index.replaceAllUsesWith(position[index.getDim()].value);
    index.erase();
  });
  for (auto [from, to] : llvm::zip(op.getResults(), copy->getResults())) {
    if (!isUniform)
      to.setType(getVectorType(to.getType()));
    values[from] = Lanes(to);
  }
}

SmallVector<Lanes> LaneEmitter::emit(Block &body, ArrayRef<Lanes> arguments,
                                     ArrayRef<Lanes> position) {
  for (auto [argument, lanes] : llvm::zip(body.getArguments(), arguments))
    values[argument] = lanes;
  for (Operation &op : body.without_terminator())
    emitOp(op, position);
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return lookup(value); });
}

SmallVector<Value> LaneEmitter::emitIteration(linalg::GenericOp op,
                                              ArrayRef<Lanes> outputs,
                                              ArrayRef<Lanes> position) {
  SmallVector<Lanes> arguments;
  for (auto [argument, access] :
       llvm::zip(op.getRegionInputArgs(), getAccesses(op)))
    arguments.push_back(argument.use_empty() ? Lanes()
                                             : load(access, position));
  llvm::append_range(arguments, outputs);
  return materializeAll(emit(*op.getBody(), arguments, position));
}
