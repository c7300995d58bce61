//===- BitOps.cpp - Moves, logic, shifts and bit fields -------------------===//

#include "Lanewise.h"
#include "Statement.h"

#include <algorithm>

using namespace mlir::qops::sim;

static void executeBitPack(Warp &warp, const Instruction &instruction) {
  unsigned bits = instruction.type.getBits() / instruction.count;
  Lanes<uint64_t> packed = {};
  for (unsigned part = 0; part < instruction.count; ++part) {
    const Row &row = warp.getRow(instruction.operands[1 + part]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      packed[lane] |= extend(row[lane], bits, false) << part * bits;
  }
  warp.write(instruction.operands[0], packed);
}

static void executeUnpack(Warp &warp, const Instruction &instruction) {
  unsigned bits = instruction.type.getBits() / instruction.count;
  Lanes<uint64_t> packed = warp.read(instruction.operands[instruction.count]);
  for (unsigned part = 0; part < instruction.count; ++part) {
    Row row;
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      row[lane] = packed[lane] >> part * bits;
    warp.write(instruction.operands[part], row);
  }
}

static void executeMoveAddress(Warp &warp, const Instruction &instruction) {
  Lanes<uint64_t> addresses = warp.read(instruction.operands[1]);
  for (uint64_t &address : addresses)
    address += instruction.offsets[0];
  warp.write(instruction.operands[0], addresses);
}

static Handler decodeMove(Statement &s) {
  Type type = s.instruction.type =
      s.takeType("pred b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  auto getPart = [&] {
    unsigned count = s.peekLength();
    if (type.kind != Type::Bits || (count != 2 && count != 4) ||
        type.getBits() < 8 * count)
      s.reject("cannot have a vector of ", count);
    s.instruction.count = count;
    return Type{Type::Bits, uint8_t(type.getBits() / count)};
  };
  if (s.isAt("{")) {
    Type part = getPart();
    s.addResults(s.instruction.count, part);
    s.addSource(type);
    return executeUnpack;
  }
  s.addResult(type);
  if (s.isAt("{")) {
    Type part = getPart();
    s.addSources(s.instruction.count, part);
    return executeBitPack;
  }
  s.addSource(type);
  if (s.instruction.offsets[0])
    return executeMoveAddress;
  s.instruction.isMove = true;
  return forWords(type, [](auto word) {
    return lanewise<decltype(word), decltype(word)>([](auto a) { return a; });
  });
}

static Handler decodeSelect(Statement &s) {
  Type type = s.takeType("b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64");
  s.addOperands(type, 2);
  s.addSource(kPredicate);
  return forWords(type, [](auto word) {
    using T = decltype(word);
    return lanewise<T, T, T, int32_t>(
        [](T a, T b, int32_t c) { return (a & T(c)) | (b & ~T(c)); });
  });
}

static Handler decodeLogic(Statement &s) {
  Type type = s.takeType("pred b16 b32 b64");
  s.addOperands(type, s.is("not") ? 1 : 2);
  if (s.is("and"))
    return onTwoWords(type, std::bit_and<>());
  if (s.is("or"))
    return onTwoWords(type, std::bit_or<>());
  if (s.is("xor"))
    return onTwoWords(type, std::bit_xor<>());
  return forWords(type, [](auto word) {
    return lanewise<decltype(word), decltype(word)>(std::bit_not<>());
  });
}

static Handler decodeTruthTable(Statement &s) {
  s.addOperands(s.takeType("b32"), 4);
  using T = uint32_t;
  return lanewise<T, T, T, T, T>([](T a, T b, T c, T table) {
    T result = 0;
    for (int row = 0; row < 8; ++row)
      if (table >> row & 1)
        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
  });
}

static Handler decodeShift(Statement &s) {
  Type type = s.takeType(s.is("shl") ? "b16 b32 b64"
                                     : "b16 b32 b64 u16 u32 u64 s16 s32 s64");
  s.addOperands(type, 1);
  s.addSource(kU32);
  if (s.is("shl"))
    return forWords(type, [](auto word) {
      using T = decltype(word);
      return lanewise<T, T, uint32_t>(
          [](T a, uint32_t n) { return n < 8 * sizeof(T) ? a << n : 0; });
    });
  return forIntegers(type, [](auto integer) {
    using T = decltype(integer);
    return lanewise<T, T, uint32_t>([](T a, uint32_t n) {
      return n < 8 * sizeof(T) ? a >> n : a >> (8 * sizeof(T) - 1) >> 1;
    });
  });
}

static void executeFunnelShift(Warp &warp, const Instruction &instruction) {
  bool isRight = instruction.mode, clamps = instruction.flag;
  applyToLanes<uint32_t, uint32_t, uint32_t, uint32_t>(
      warp, instruction,
      [=](uint32_t low, uint64_t high, uint32_t n) {
        n = clamps ? std::min(n, 32u) : n % 32;
        return (high << 32 | low) >> (isRight ? n : 32 - n);
      },
      std::make_index_sequence<3>());
}

static Handler decodeExtract(Statement &s) {
  Type type = s.takeType("u32 u64 s32 s64");
  s.addOperands(type, 1);
  s.addSource(kU32);
  s.addSource(kU32);
  return forIntegers(type, [](auto integer) {
    using T = decltype(integer);
    return lanewise<T, T, uint8_t, uint8_t>([](T a, unsigned start,
                                               unsigned length) -> uint64_t {
      T shifted =
          start < 8 * sizeof(T) ? a >> start : a >> (8 * sizeof(T) - 1) >> 1;
      return length
                 ? extend(shifted, std::min(length, 64u), std::is_signed_v<T>)
                 : 0;
    });
  });
}

static Handler decodeInsert(Statement &s) {
  Type type = s.takeType("b32 b64");
  s.addOperands(type, 2);
  s.addSource(kU32);
  s.addSource(kU32);
  return forWords(type, [](auto word) {
    using T = decltype(word);
    return lanewise<T, T, T, uint8_t, uint8_t>(
        [](T field, T base, unsigned start, unsigned length) {
          if (start >= 8 * sizeof(T))
            return base;
          T mask = (length < 8 * sizeof(T) ? (T(1) << length) - 1 : ~T(0))
                   << start;
          return (base & ~mask) | (field << start & mask);
        });
  });
}

static uint32_t permute(uint32_t low, uint64_t high, uint32_t selectors) {
  uint32_t result = 0;
  for (int byte = 0; byte < 4; ++byte, selectors >>= 4) {
    auto chosen = int8_t((high << 32 | low) >> 8 * (selectors & 7));
    result |= uint32_t(uint8_t(selectors & 8 ? chosen >> 7 : chosen))
              << 8 * byte;
  }
  return result;
}

static Handler decodePermute(Statement &s) {
  using T = uint32_t;
  s.addOperands(s.takeType("b32"), 3);
  std::optional<unsigned> mode = s.takeOneOf("f4e b4e rc8 ecl ecr rc16");
  if (!mode)
    return lanewise<T, T, T, T>([](T a, T b, T c) { return permute(a, b, c); });
  // A mode has four sets of selectors, of which the third source picks one.
  constexpr uint64_t kSelectors[] = {
      0x6543'5432'4321'3210, 0x0123'7012'6701'5670, 0x3333'2222'1111'0000,
      0x3333'3222'3211'3210, 0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  s.addConstant(kSelectors[*mode], {Type::Bits, 64});
  return lanewise<T, T, T, T, uint64_t>([](T a, T b, T c, uint64_t sets) {
    return permute(a, b, sets >> 16 * (c % 4));
  });
}

/// Counts of 32 and more either wrap, or are clamped to 32.
static Handler decodeMask(Statement &s) {
  using T = uint32_t;
  s.require(70, 76);
  Type type = s.takeType(s.is("bmsk") ? "b32" : "u32 s32");
  s.addOperands(type, 2);
  s.addConstant(s.expectOneOf("wrap clamp") ? UINT32_MAX : 31, kU32);
  if (s.is("bmsk"))
    return lanewise<T, T, T, T>([](T start, T length, T counts) {
      return ((uint64_t(1) << std::min(length & counts, 32u)) - 1)
             << std::min(start & counts, 32u);
    });
  s.addConstant(type.isSigned(), kU32);
  return lanewise<T, T, T, T, T>([](T a, T bits, T counts, T isSigned) {
    return bits & counts ? extend(a, std::min(bits & counts, 32u), isSigned)
                         : 0;
  });
}

static Handler decodeBitScan(Statement &s) {
  Type type = s.takeType("b32 b64");
  s.addResult(s.is("brev") ? type : kU32);
  s.addSource(type);
  return forWords(type, [&](auto word) {
    using T = decltype(word);
    static constexpr int kBits = 8 * sizeof(T);
    if (s.is("popc"))
      return lanewise<uint32_t, T>([](T a) { return __builtin_popcountll(a); });
    if (s.is("clz"))
      return lanewise<uint32_t, T>(
          [](T a) { return a ? __builtin_clzll(a) - (64 - kBits) : kBits; });
    return lanewise<T, T>([](T a) {
      T reversed = 0;
      for (int bit = 0; bit < kBits; ++bit, a >>= 1)
        reversed = reversed << 1 | (a & 1);
      return reversed;
    });
  });
}

Handler mlir::qops::sim::decodeBits(Statement &s) {
  if (s.is("mov"))
    return decodeMove(s);
  if (s.is("selp"))
    return decodeSelect(s);
  if (s.is("and or xor not"))
    return decodeLogic(s);
  if (s.is("lop3"))
    return decodeTruthTable(s);
  if (s.is("shl shr"))
    return decodeShift(s);
  if (s.is("shf")) {
    s.instruction.mode = s.expectOneOf("l r");
    s.instruction.flag = s.expectOneOf("wrap clamp");
    s.addOperands(s.takeType("b32"), 3);
    return executeFunnelShift;
  }
  if (s.is("bfe"))
    return decodeExtract(s);
  if (s.is("bfi"))
    return decodeInsert(s);
  if (s.is("bmsk szext"))
    return decodeMask(s);
  if (s.is("prmt"))
    return decodePermute(s);
  if (s.is("popc clz brev"))
    return decodeBitScan(s);
  return nullptr;
}
