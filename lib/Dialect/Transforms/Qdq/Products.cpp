//===- Products.cpp - What each loop of a conv or matmul is for -----------===//

#include "Products.h"

#include "Elements.h"

using namespace mlir;
using namespace mlir::qops;

constexpr unsigned kMostLoops = 26;

static char getLetter(AffineExpr loop) {
  return static_cast<char>('a' + cast<AffineDimExpr>(loop).getPosition());
}

/// The operand of `op` that `value`, in its body, is an element of; or null.
static OpOperand *getInput(linalg::LinalgOp op, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock() ||
      argument.getArgNumber() >= op.getNumDpsInputs())
    return nullptr;
  return op.getDpsInputOperand(argument.getArgNumber());
}

/// Reads `value` as an element, perhaps extended, less a scalar. Returns the
/// operand that has the element.
static OpOperand *matchFactor(linalg::LinalgOp op, Value value,
                              ProductFactor &factor) {
  if (auto centered = value.getDefiningOp<arith::SubIOp>()) {
    Value zeroPoint = centered.getRhs();
    if (auto extended = zeroPoint.getDefiningOp<arith::ExtSIOp>();
        extended && getInput(op, extended.getIn()))
      zeroPoint = extended.getIn();
    if (OpOperand *input = getInput(op, zeroPoint))
      zeroPoint = input->get();
    if (zeroPoint.getParentBlock() == op.getBlock() ||
        isa<ShapedType>(zeroPoint.getType()))
      return nullptr;
    factor.zeroPoint = zeroPoint;
    value = centered.getLhs();
  }
  if (Operation *extension = value.getDefiningOp();
      isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(extension)) {
    factor.isUnsigned = isa<arith::ExtUIOp>(extension);
    value = extension->getOperand(0);
  }
  OpOperand *input = getInput(op, value);
  if (!input || !isa<RankedTensorType>(input->get().getType()))
    return nullptr;
  factor.value = input->get();
  return input;
}

/// The multiplication whose result the body of `op` adds to the output.
static Operation *matchMultiplication(linalg::LinalgOp op) {
  Operation *sum =
      op.getBlock()->getTerminator()->getOperand(0).getDefiningOp();
  Value carried = op.getBlock()->getArguments().back();
  if (!isa_and_present<arith::AddIOp, arith::AddFOp>(sum) ||
      !llvm::is_contained(sum->getOperands(), carried))
    return nullptr;
  Operation *term =
      sum->getOperand(sum->getOperand(0) == carried).getDefiningOp();
  if (auto widened = dyn_cast_if_present<arith::ExtSIOp>(term);
      widened && widened.getIn().getType().isInteger(16))
    term = widened.getIn().getDefiningOp();
  return isa_and_present<arith::MulIOp, arith::MulFOp>(term) ? term : nullptr;
}

/// Reads `term` as a loop times a constant.
static std::optional<std::pair<char, int64_t>> matchStep(AffineExpr term) {
  if (isa<AffineDimExpr>(term))
    return {{getLetter(term), 1}};
  auto scaled = dyn_cast<AffineBinaryOpExpr>(term);
  if (term.getKind() != AffineExprKind::Mul ||
      !isa<AffineDimExpr>(scaled.getLHS()) ||
      !isa<AffineConstantExpr>(scaled.getRHS()))
    return std::nullopt;
  return {{getLetter(scaled.getLHS()),
           cast<AffineConstantExpr>(scaled.getRHS()).getValue()}};
}

/// Names the dimensions of `tensor` after `map`. An index that adds two loops
/// becomes one of `windows`, where those are allowed.
static bool nameDimensions(LetteredTensor &tensor, AffineMap map,
                           StringRef resultLoops = {},
                           SmallVector<ProductWindow> *windows = nullptr) {
  std::string seen;
  for (auto [index, size] : llvm::zip(map.getResults(), tensor.getShape())) {
    std::string &letters = tensor.dims.emplace_back();
    if (isa<AffineDimExpr>(index)) {
      seen += letters = getLetter(index);
    } else if (index.getKind() == AffineExprKind::Add && windows) {
      auto position = matchStep(cast<AffineBinaryOpExpr>(index).getLHS());
      auto tap = matchStep(cast<AffineBinaryOpExpr>(index).getRHS());
      if (!position || !tap)
        return false;
      if (resultLoops.contains(tap->first))
        std::swap(position, tap);
      windows->push_back(
          {position->first, tap->first, position->second, tap->second});
      seen += letters = position->first;
      seen += tap->first;
    } else if (index != 0 || size != 1) {
      return false;
    }
  }
  llvm::sort(seen);
  return llvm::adjacent_find(seen) == seen.end();
}

/// Looks through a broadcast of the weights along loops that are then rows.
static void skipBroadcast(Product &product) {
  auto copy = product.weights.value.getDefiningOp<linalg::LinalgOp>();
  Value element = getElement(copy);
  OpOperand *source = element ? getInput(copy, element) : nullptr;
  if (!source || !isa<RankedTensorType>(source->get().getType()))
    return;
  AffineMap map = copy.getMatchingIndexingMap(source);
  if (!map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return;
  LetteredTensor narrow = {source->get(), {}};
  for (auto [index, size] : llvm::zip(map.getResults(), narrow.getShape())) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    if (!loop && size != 1)
      return;
    narrow.dims.push_back(loop ? product.weights.dims[loop.getPosition()] : "");
  }
  if (llvm::all_of(product.weights.getLetters(), [&](char loop) {
        return narrow.has(loop) ||
               (product.input.has(loop) && product.init.has(loop));
      }))
    static_cast<LetteredTensor &>(product.weights) = narrow;
}

/// Sorts the loops into their kinds. False if one is of no kind.
static bool classifyLoops(Product &product) {
  LetteredTensor &x = product.input, &w = product.weights, &y = product.init;
  std::string windowed;
  for (const ProductWindow &window : product.windows) {
    if (!y.has(window.position) || w.has(window.position) ||
        !w.has(window.tap) || y.has(window.tap))
      return false;
    windowed += {window.position, window.tap};
  }
  size_t unitBatches = 0;
  for (char loop : y.getLetters()) {
    if (StringRef(windowed).contains(loop))
      continue;
    if (!x.has(loop) && !w.has(loop))
      return false;
    if (x.has(loop) && w.has(loop) && product.sizes.lookup(loop) == 1 &&
        !product.isConv()) {
      // TOSA gives every matmul a batch.
      for (LetteredTensor *tensor : {&x, &w, &y})
        tensor->dims[*tensor->find(std::string(1, loop))].clear();
      ++unitBatches;
      continue;
    }
    (!w.has(loop)  ? product.rows
     : x.has(loop) ? product.groups
                   : product.columns) += loop;
  }
  for (char loop : x.getLetters())
    if (w.has(loop) && !y.has(loop))
      product.depth += loop;
  return unitBatches + windowed.size() + product.groups.size() +
             product.rows.size() + product.columns.size() +
             product.depth.size() ==
         product.op.getNumLoops();
}

static StringRef findSizeObstacle(const Product &product) {
  for (Type type : product.op->getOperandTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && tensor.getEncoding())
      return "an operand has an encoding";
  ArrayRef<int64_t> filter = product.weights.getShape();
  if (product.isConv() &&
      (ShapedType::isDynamicShape(filter) || llvm::is_contained(filter, 0)))
    return "its filter is empty or has a dynamic shape";
  for (const ProductWindow &window : product.windows)
    for (int64_t step : {window.stride, window.dilation})
      if (step < 1 || step > INT16_MAX)
        return "a stride or dilation is out of range";
  return "";
}

std::optional<Product> Product::of(Operation *op) {
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  if (!loops || !loops.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      loops.getNumReductionLoops() == 0 || loops.getNumLoops() > kMostLoops ||
      !isMemoryEffectFree(op))
    return std::nullopt;
  Operation *multiplication = matchMultiplication(loops);
  if (!multiplication)
    return std::nullopt;
  Product product;
  product.op = loops;
  product.widensProducts = multiplication->getResult(0).getType() !=
                           getElementTypeOrSelf(op->getResult(0));
  OpOperand *x =
      matchFactor(loops, multiplication->getOperand(0), product.input);
  OpOperand *w =
      matchFactor(loops, multiplication->getOperand(1), product.weights);
  if (!x || !w || x == w)
    return std::nullopt;
  auto isPlain = [&](OpOperand *operand) {
    return loops.getMatchingIndexingMap(operand).isProjectedPermutation(
        /*allowZeroInResults=*/true);
  };
  if (isPlain(x) &&
      (!isPlain(w) || w->getOperandNumber() < x->getOperandNumber())) {
    std::swap(x, w);
    std::swap(product.input, product.weights);
  }

  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip(loops.getMatchingIndexingMap(&operand).getResults(),
                   loops.getShape(&operand)))
      if (isa<AffineDimExpr>(index) && ShapedType::isStatic(size))
        product.sizes[getLetter(index)] = size;
  for (unsigned loop : llvm::seq(loops.getNumLoops()))
    product.sizes.try_emplace(static_cast<char>('a' + loop),
                              ShapedType::kDynamic);

  product.init.value = loops.getDpsInits()[0];
  bool isNamed =
      nameDimensions(product.init, loops.getIndexingMapsArray().back()) &&
      nameDimensions(product.weights, loops.getMatchingIndexingMap(w)) &&
      nameDimensions(product.input, loops.getMatchingIndexingMap(x),
                     product.init.getLetters(), &product.windows);
  if (isNamed && !product.isConv())
    skipBroadcast(product);
  product.obstacle =
      isNamed && classifyLoops(product)
          ? findSizeObstacle(product)
          : "its indexing maps are not those of a conv or a matmul";
  return product;
}

bool Product::hasChannelsLast() const {
  auto endsIn = [&](const LetteredTensor &tensor, StringRef channels) {
    StringRef last = tensor.dims.empty() ? StringRef() : tensor.dims.back();
    return !last.empty() &&
           (channels.empty() ? StringRef(groups) : channels).ends_with(last);
  };
  return endsIn(input, depth) && endsIn(init, columns);
}

int64_t Product::countTerms() const {
  std::string loops = depth;
  for (const ProductWindow &window : windows)
    loops += window.tap;
  return getMergedSize(loops, sizes);
}
