//===- Parser.cpp - The directives and structure of PTX -------------------===//
//
// ## The PTX that it runs
//
// It covers what LLVM emits for integers, `f16`, `bf16`, `f32` and `f64`. It
// also has atomics, barriers, `shfl`, `vote`, `redux`, `dp4a`, `cp.async`,
// `ldmatrix`, and `mma` on bytes and on 16-bit floats with `f32` sums. For
// Hopper it has `mbarrier`, `elect`, `setmaxnreg`, `wgmma` on bytes in shared
// memory, and TMA in tiled and im2col mode. Loading fails, with the line, for:
//
// - Anything else, such as calls and clusters, or an instruction that the
//   `.target` or the `.version` lacks.
// - `.approx`, `.ftz`, and a float `add`, `sub` or `mul` with no rounding,
//   which `ptxas` may fuse. These would not give the same bits everywhere.
//
// Floats follow IEEE 754, with a GPU's one NaN. PTX leaves the rounding inside
// a float `mma` open. Here each instruction sums in `f64` and truncates once,
// so its last bits can differ from a GPU's.
//
// ## Kernels from elsewhere
//
// The simulator and the code generator could share a misreading of PTX. So
// `scripts/test --full` also runs kernels that other compilers wrote for real
// GPUs, and compares their results with NumPy's. They are Triton's int8 matmul
// for `sm_80` and `sm_90a`, with and without tensor descriptors, a
// warp-specialized matmul in Gluon, and CUTLASS's convolution with im2col TMA.
//
// The simulator refuses what those leave open: a `wgmma` operand with no
// swizzle, a tile that starts inside its swizzle's pattern, rows narrower than
// the swizzle, element strides in tiled mode, and im2col of other ranks than 4.
// They use `wgmma` with up to 128 columns and two pairs of signs, and the other
// forms follow by analogy.
//
//===----------------------------------------------------------------------===//

#include "Statement.h"

using namespace mlir::qops::sim;

constexpr int kNewestPtxVersion = 90;
constexpr uint64_t kMaxStaticSharedBytes = 48 << 10, kMaxConstBytes = 64 << 10,
                   kMaxLocalBytes = 512 << 10;

namespace {

struct Declaration {
  std::string_view name;
  Variable variable;
  std::vector<uint8_t> initializer;
};

class Parser {
public:
  Parser(std::string_view ptx, const DefineGlobal &defineGlobal)
      : lexer(ptx), defineGlobal(defineGlobal) {}

  Program parse();

private:
  void parseHeader();
  bool skipAnnotation();
  Type parseType();
  Dim3 parseDim3();
  Declaration parseDeclaration(Space space, bool isExtern = false);
  void parseModuleVariable(Space space, bool isExtern);
  void parseKernel();
  void parseRegisters(Symbols &symbols);
  void parseStatement(Kernel &kernel, Symbols &symbols);
  void checkLimit(const char *what, uint64_t bytes, uint64_t limit);

  Lexer lexer;
  const DefineGlobal &defineGlobal;
  Program program;
  Variables variables;
};

} // namespace

void Parser::parseHeader() {
  /// The chips, with the first PTX that knows each.
  static constexpr Target kTargets[] = {
      {50, 40},  {52, 41},  {53, 42},  {60, 50},  {61, 50}, {62, 50}, {70, 60},
      {72, 61},  {75, 63},  {80, 70},  {86, 71},  {87, 74}, {89, 78}, {90, 78},
      {100, 86}, {103, 88}, {110, 90}, {120, 87}, {121, 88}};
  Target &target = program.target;
  lexer.expect(".version");
  std::string_view version = lexer.take();
  if (version.size() != 3 || version[1] != '.' ||
      version.find_first_not_of("0123456789.") != version.npos)
    lexer.reject("'", version, "' is not a version");
  target.ptxVersion = (version[0] - '0') * 10 + version[2] - '0';
  if (target.ptxVersion > kNewestPtxVersion)
    fail(Result::UnsupportedPtxVersion, "PTX ", version,
         " is newer than the driver");

  lexer.expect(".target");
  std::string_view chip = lexer.takeName();
  for (Target known : kTargets)
    if (chip == concat("sm_", known.capability) &&
        known.ptxVersion <= target.ptxVersion)
      target.capability = known.capability;
  if (chip == "sm_90a" && target.ptxVersion >= 80)
    target = {90, target.ptxVersion, /*isHopperOnly=*/true};
  if (!target.capability)
    lexer.reject("'", chip, "' is not a supported target of PTX ", version);
  lexer.expect(".address_size");
  lexer.expect("64");
}

/// Skips a directive that does not change what a kernel computes.
bool Parser::skipAnnotation() {
  if (lexer.takeIf(".pragma")) {
    do
      lexer.take();
    while (lexer.takeIf(","));
    lexer.expect(";");
  } else if (lexer.takeIf(".minnctapersm") || lexer.takeIf(".maxnreg")) {
    lexer.takeCount();
  } else {
    return false;
  }
  return true;
}

Type Parser::parseType() {
  std::string_view name = lexer.take();
  if (name.substr(0, 1) == ".")
    if (std::optional<Type> type = Type::parse(name.substr(1)))
      return *type;
  lexer.reject("expected a type, but found '", name, "'");
}

Dim3 Parser::parseDim3() {
  Dim3 size = {lexer.takeCount(), 1, 1};
  for (int axis = 1; axis < 3 && lexer.takeIf(","); ++axis)
    size[axis] = lexer.takeCount();
  return size;
}

Declaration Parser::parseDeclaration(Space space, bool isExtern) {
  uint64_t alignment = lexer.takeIf(".align") ? lexer.takeCount() : 1;
  if (!alignment || alignment & (alignment - 1))
    lexer.reject("the alignment ", alignment, " is not a power of two");
  Type type = parseType();
  uint64_t elementBytes = type.getBits() / 8;
  if (!elementBytes)
    lexer.reject("a predicate cannot be in memory");
  // These describe what a parameter points to.
  if (space == Space::Param && lexer.takeIf(".ptr")) {
    lexer.takeIf(".global");
    if (lexer.takeIf(".align"))
      lexer.takeCount();
  }
  Declaration result = {
      lexer.takeName(),
      {space, elementBytes, std::max(alignment, elementBytes), 0, isExtern},
      {}};
  if (lexer.takeIf("[")) {
    result.variable.bytes *=
        isExtern && lexer.peek() == "]" ? 0 : lexer.takeCount();
    lexer.expect("]");
  }
  if ((space == Space::Global || space == Space::Const) && lexer.takeIf("=")) {
    bool hasBraces = lexer.takeIf("{");
    do {
      uint64_t value = lexer.takeLiteral(type);
      for (unsigned byte = 0; byte < elementBytes; ++byte)
        result.initializer.push_back(value >> 8 * byte);
    } while (hasBraces && lexer.takeIf(","));
    if (hasBraces)
      lexer.expect("}");
    if (result.initializer.size() > result.variable.bytes)
      lexer.reject("'", result.name, "' has too many initial values");
  }
  return result;
}

void Parser::checkLimit(const char *what, uint64_t bytes, uint64_t limit) {
  if (bytes > limit)
    lexer.reject(bytes, " bytes of ", what, " exceed the limit of ", limit);
}

void Parser::parseModuleVariable(Space space, bool isExtern) {
  auto [name, variable, initializer] = parseDeclaration(space, isExtern);
  lexer.expect(";");
  if (isExtern && space != Space::Shared)
    lexer.reject("'", name, "' is unresolved");
  if (space == Space::Global)
    variable.address = defineGlobal(initializer, variable.bytes);
  if (space == Space::Const) {
    std::vector<uint8_t> &memory = program.constMemory;
    variable.address = alignTo(memory.size(), variable.alignment);
    checkLimit("constants", variable.address + variable.bytes, kMaxConstBytes);
    memory.resize(variable.address + variable.bytes);
    std::copy(initializer.begin(), initializer.end(),
              memory.data() + variable.address);
  }
  if (!variables.insert({name, variable}).second)
    lexer.reject("'", name, "' is declared twice");
}

void Parser::parseRegisters(Symbols &symbols) {
  Type type = parseType();
  do {
    std::string_view name = lexer.takeName();
    std::optional<uint32_t> count;
    if (lexer.takeIf("<")) {
      count = lexer.takeCount();
      lexer.expect(">");
    }
    symbols.declareRegisters(name, type, count);
  } while (lexer.takeIf(","));
  lexer.expect(";");
}

/// An instruction or a label.
void Parser::parseStatement(Kernel &kernel, Symbols &symbols) {
  Instruction instruction;
  if (lexer.takeIf("@")) {
    instruction.isGuardNegated = lexer.takeIf("!");
    std::string_view name = lexer.takeName();
    std::optional<Register> guard = symbols.findRegister(name);
    if (!guard || guard->type.kind != Type::Predicate)
      lexer.reject("'", name, "' is not a predicate");
    instruction.guard = guard->operand;
  }
  std::string_view word = lexer.takeName();
  instruction.line = lexer.getLine();
  if (!instruction.guard && lexer.takeIf(":")) {
    std::vector<std::string_view> branchTargets;
    if (lexer.takeIf(".branchtargets")) {
      do
        branchTargets.push_back(lexer.takeName());
      while (lexer.takeIf(","));
      lexer.expect(";");
    }
    return symbols.declareLabel(word, std::move(branchTargets));
  }

  Statement statement(word, instruction, lexer, symbols, program.target);
  for (auto decode :
       {decodeBits, decodeTensorCopy, decodeMemory, decodeFloat, decodeInteger,
        decodeComparison, decodeConversion, decodeControl, decodeMatrix,
        decodeMemoryBarrier, decodeWarpgroup})
    if (!instruction.execute)
      instruction.execute = decode(statement);
  if (!instruction.execute)
    statement.reject("is not a supported instruction");
  statement.finish();
  kernel.code.push_back(std::move(instruction));
}

void Parser::parseKernel() {
  Kernel kernel;
  kernel.name = lexer.takeName();
  for (const Kernel &other : program.kernels)
    if (other.name == kernel.name)
      lexer.reject("'", kernel.name, "' is declared twice");
  Symbols symbols(kernel, variables, lexer);
  auto declare = [&](Space space) {
    Declaration declaration = parseDeclaration(space);
    symbols.declareVariable(declaration.name, declaration.variable);
  };
  symbols.openScope();
  if (lexer.takeIf("(") && !lexer.takeIf(")")) {
    do {
      lexer.expect(".param");
      declare(Space::Param);
    } while (lexer.takeIf(","));
    lexer.expect(")");
  }
  checkLimit("parameters", kernel.parameterBytes,
             program.target.ptxVersion >= 81 ? 32764 : 4096);
  do {
    if (lexer.takeIf(".maxntid"))
      kernel.maxThreads = parseDim3();
    if (lexer.takeIf(".reqntid"))
      kernel.requiredThreads = parseDim3();
  } while (skipAnnotation() || lexer.peek() == ".maxntid" ||
           lexer.peek() == ".reqntid");
  if (kernel.maxThreads && kernel.requiredThreads)
    lexer.reject(".maxntid and .reqntid exclude each other");

  kernel.code.emplace_back();
  lexer.expect("{");
  while (symbols.isInScope()) {
    if (lexer.takeIf("{")) {
      symbols.openScope();
    } else if (lexer.takeIf("}")) {
      symbols.closeScope();
    } else if (lexer.takeIf(".reg")) {
      parseRegisters(symbols);
    } else if (lexer.peek() == ".shared" || lexer.peek() == ".local") {
      declare(lexer.take() == ".shared" ? Space::Shared : Space::Local);
      lexer.expect(";");
    } else if (!skipAnnotation()) {
      parseStatement(kernel, symbols);
    }
  }
  symbols.finish();
  checkLimit("static shared memory", kernel.staticSharedBytes,
             kMaxStaticSharedBytes);
  checkLimit("local memory", kernel.localBytes, kMaxLocalBytes);

  Instruction &end = kernel.code.emplace_back();
  end.execute = executeExit;
  end.isTerminator = true;
  end.line = lexer.getLine();
  analyzeControlFlow(kernel.code);
  program.kernels.push_back(std::move(kernel));
}

Program Parser::parse() {
  parseHeader();
  while (!lexer.peek().empty()) {
    if (skipAnnotation())
      continue;
    bool isExtern = lexer.takeIf(".extern");
    if (!isExtern && !lexer.takeIf(".visible"))
      lexer.takeIf(".weak");
    std::string_view directive = lexer.take();
    if (directive == ".entry") {
      parseKernel();
    } else if (directive == ".shared") {
      parseModuleVariable(Space::Shared, isExtern);
    } else if (directive == ".global") {
      parseModuleVariable(Space::Global, isExtern);
    } else if (directive == ".const") {
      parseModuleVariable(Space::Const, isExtern);
    } else if (directive == ".func") {
      if (lexer.takeIf("("))
        while (!lexer.peek().empty() && lexer.take() != ")")
          ;
      lexer.reject("the function '", lexer.takeName(), "' is ",
                   isExtern ? "unresolved"
                            : "not inlined; calls are unsupported");
    } else {
      lexer.reject("'", directive, "' is not a supported directive");
    }
  }
  return std::move(program);
}

Program mlir::qops::sim::parseProgram(std::string_view ptx,
                                      const DefineGlobal &defineGlobal) {
  return Parser(ptx, defineGlobal).parse();
}
