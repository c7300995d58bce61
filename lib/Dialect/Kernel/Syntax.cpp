//===- Syntax.cpp - Parsing and printing the ops --------------------------===//

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "qops/Dialect/Kernel/Ops.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;
using namespace mlir::qkernel;

using Operand = OpAsmParser::UnresolvedOperand;

// The directives take the sizes of the loops only to learn how many there are.
using LoopSizes = DenseI64ArrayAttr;

/// `%value[d0, d1 + d3] : type`, where a scalar has no brackets.
static ParseResult parseAccess(OpAsmParser &parser, Operand &value,
                               AffineMapAttr &map, Type &type,
                               LoopSizes parallel, LoopSizes reduction) {
  MLIRContext *context = parser.getContext();
  SmallVector<std::pair<StringRef, AffineExpr>> loops;
  for (unsigned dim : llvm::seq<unsigned>(parallel.size() + reduction.size()))
    loops.emplace_back(StringAttr::get(context, "d" + Twine(dim)),
                       getAffineDimExpr(dim, context));
  SmallVector<AffineExpr> indices;
  auto parseIndex = [&] {
    return parser.parseAffineExpr(loops, indices.emplace_back());
  };
  if (parser.parseOperand(value) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalSquare,
                                     parseIndex) ||
      parser.parseColonType(type))
    return failure();
  map = AffineMapAttr::get(AffineMap::get(loops.size(), 0, indices, context));
  return success();
}

static void printAccess(OpAsmPrinter &printer, Operation *, Value value,
                        AffineMapAttr map, Type type, LoopSizes = {},
                        LoopSizes = {}) {
  printer << value;
  if (ArrayRef<AffineExpr> indices = map.getValue().getResults();
      !indices.empty())
    printer << '[' << llvm::interleaved(indices) << ']';
  printer << " : " << type;
}

/// `zero_point access`, or nothing.
static ParseResult parseZeroPoint(OpAsmParser &parser,
                                  std::optional<Operand> &value,
                                  AffineMapAttr &map, Type &type,
                                  LoopSizes parallel, LoopSizes reduction) {
  if (failed(parser.parseOptionalKeyword("zero_point")))
    return success();
  return parseAccess(parser, value.emplace(), map, type, parallel, reduction);
}

static void printZeroPoint(OpAsmPrinter &printer, Operation *op, Value value,
                           AffineMapAttr map, Type type, LoopSizes, LoopSizes) {
  if (!value)
    return;
  printer << " zero_point ";
  printAccess(printer, op, value, map, type);
}

namespace {
/// Parses the operands of a list one by one.
struct AccessListParser {
  ParseResult parseNext() {
    AffineMapAttr map;
    ParseResult result = parseAccess(parser, values.emplace_back(), map,
                                     types.emplace_back(), parallel, reduction);
    maps.push_back(map);
    return result;
  }

  OpAsmParser &parser;
  SmallVectorImpl<Operand> &values;
  SmallVectorImpl<Type> &types;
  LoopSizes parallel, reduction;
  SmallVector<Attribute> maps = {};
};
} // namespace

/// `(access * access) + (access)`.
static ParseResult parseTerms(OpAsmParser &parser,
                              SmallVectorImpl<Operand> &values, ArrayAttr &maps,
                              SmallVectorImpl<Type> &types,
                              DenseI64ArrayAttr &factorsPerTerm,
                              LoopSizes parallel, LoopSizes reduction) {
  AccessListParser list{parser, values, types, parallel, reduction};
  SmallVector<int64_t> counts;
  do {
    counts.push_back(0);
    if (parser.parseLParen())
      return failure();
    do {
      ++counts.back();
      if (list.parseNext())
        return failure();
    } while (succeeded(parser.parseOptionalStar()));
    if (parser.parseRParen())
      return failure();
  } while (succeeded(parser.parseOptionalPlus()));
  maps = parser.getBuilder().getArrayAttr(list.maps);
  factorsPerTerm = parser.getBuilder().getDenseI64ArrayAttr(counts);
  return success();
}

static void printTerms(OpAsmPrinter &printer, Operation *op, ValueRange values,
                       ArrayAttr maps, TypeRange types,
                       DenseI64ArrayAttr factorsPerTerm, LoopSizes, LoopSizes) {
  size_t next = 0;
  for (int64_t count : factorsPerTerm.asArrayRef()) {
    printer << (next == 0 ? "(" : " + (");
    for (int64_t factor = 0; factor < count; ++factor, ++next) {
      printer << (factor == 0 ? "" : " * ");
      printAccess(printer, op, values[next], cast<AffineMapAttr>(maps[next]),
                  types[next]);
    }
    printer << ')';
  }
}

/// `epilogue (access, ...) {...}` or `epilogue {...}`, or nothing.
static ParseResult parseEpilogue(OpAsmParser &parser,
                                 SmallVectorImpl<Operand> &values,
                                 ArrayAttr &maps, SmallVectorImpl<Type> &types,
                                 Region &body, LoopSizes parallel,
                                 LoopSizes reduction) {
  if (failed(parser.parseOptionalKeyword("epilogue")))
    return success();
  AccessListParser list{parser, values, types, parallel, reduction};
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalParen,
                                     [&] { return list.parseNext(); }))
    return failure();
  if (!list.maps.empty())
    maps = parser.getBuilder().getArrayAttr(list.maps);
  return parser.parseRegion(body);
}

static void printEpilogue(OpAsmPrinter &printer, Operation *op,
                          ValueRange values, ArrayAttr maps, TypeRange types,
                          Region &body, LoopSizes, LoopSizes) {
  if (body.empty())
    return;
  printer.printNewline();
  printer << "    epilogue " << (values.empty() ? "" : "(");
  llvm::interleaveComma(llvm::seq(values.size()), printer, [&](size_t index) {
    printAccess(printer, op, values[index], cast<AffineMapAttr>(maps[index]),
                types[index]);
  });
  printer << (values.empty() ? "" : ") ");
  printer.printRegion(body);
}

#define GET_OP_CLASSES
#include "qops/Dialect/Kernel/Ops.cpp.inc"
