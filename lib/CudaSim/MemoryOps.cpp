//===- MemoryOps.cpp - Loads, stores, atomics and async copies ------------===//

#include "Floats.h"
#include "Lanewise.h"
#include "Request.h"
#include "Statement.h"

#include <algorithm>

using namespace mlir::qops::sim;

/// `count` is the length of the vector.
template <typename T>
static void executeLoad(Warp &warp, const Instruction &instruction) {
  unsigned count = instruction.count;
  Request request(warp, Access::Read, instruction.space, count * sizeof(T),
                  instruction.operands[count], instruction.offsets[0]);
  request.resolve();
  for (unsigned element = 0; element < count; ++element) {
    Lanes<uint64_t> values = {};
    forEachLane(warp.mask, [&](unsigned lane) {
      T value;
      std::memcpy(&value, request.data[lane] + element * sizeof(T), sizeof(T));
      values[lane] = value;
    });
    warp.write(instruction.operands[element], values);
  }
}

template <typename T>
static void executeStore(Warp &warp, const Instruction &instruction) {
  unsigned count = instruction.count;
  Request request(warp, Access::Write, instruction.space, count * sizeof(T),
                  instruction.operands[0], instruction.offsets[0]);
  request.elements = &instruction.operands[1];
  request.elementBytes = sizeof(T);
  request.resolve();
  for (unsigned element = 0; element < count; ++element) {
    const Row *rows = &warp.getRow(instruction.operands[1 + element]);
    forEachLane(warp.mask, [&](unsigned lane) {
      T value = getLane<T>(rows, lane);
      std::memcpy(request.data[lane] + element * sizeof(T), &value, sizeof(T));
    });
  }
}

/// One block runs at a time, and its memory is coherent.
static void skipOrdering(Statement &s, std::string_view orderings) {
  s.takeOneOf(orderings);
  s.takeOneOf("cta gpu sys");
}

static void skipPrefetchSize(Statement &s) {
  if (std::optional<unsigned> size = s.takeOneOf("L2::64B L2::128B L2::256B"))
    s.require(*size == 2 ? 80 : 75, 74);
}

static Handler decodeLoadOrStore(Statement &s) {
  bool isLoad = s.is("ld ldu");
  Instruction &instruction = s.instruction;
  Space space = instruction.space = s.takeSpace();
  if (!isLoad && (space == Space::Const || space == Space::Param))
    s.reject("writes to read-only memory");
  skipOrdering(s, isLoad ? "weak volatile relaxed acquire"
                         : "weak volatile relaxed release");
  s.takeOneOf(isLoad ? "ca cg cs lu cv" : "wb cg cs wt");
  if (s.takeOneOf("L1::evict_normal L1::evict_unchanged L1::evict_first "
                  "L1::evict_last L1::no_allocate"))
    s.require(70, 74);
  if (isLoad && space == Space::Global) {
    s.take("nc");
    skipPrefetchSize(s);
  }
  std::optional<unsigned> vector = s.takeOneOf("v2 v4");
  unsigned count = instruction.count = vector ? 2 << *vector : 1;
  Type type =
      s.takeType("b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64");
  if (count * type.getBits() > 128)
    s.reject("moves more than 16 bytes");

  if (isLoad)
    s.addResults(count, type, Statement::OrWider);
  instruction.offsets[0] = s.addAddress(space);
  if (!isLoad)
    s.addSources(count, type, Statement::OrWider);
  auto make = [&](auto integer) -> Handler {
    using T = decltype(integer);
    return isLoad ? executeLoad<T> : executeStore<std::make_unsigned_t<T>>;
  };
  if (type.getBits() == 8)
    return type.isSigned() ? make(int8_t()) : make(uint8_t());
  return forIntegers(type, make);
}

/// `flag` is `.to`.
static void executeConvertAddress(Warp &warp, const Instruction &instruction) {
  uint64_t window = getWindow(instruction.space);
  Lanes<uint64_t> addresses = warp.read(instruction.operands[1]);
  for (uint64_t &address : addresses)
    address += instruction.offsets[0] + (instruction.flag ? -window : window);
  warp.write(instruction.operands[0], addresses);
}

static Handler decodeConvertAddress(Statement &s) {
  s.instruction.flag = s.take("to");
  s.instruction.space = s.takeSpace();
  if (s.instruction.space == Space::Generic)
    s.reject("needs a modifier out of: global shared local const param");
  if (s.instruction.space == Space::Param)
    s.require(70, 77);
  s.addOperands(s.takeType("u64"), 1);
  return executeConvertAddress;
}

enum class Atomic { And, Or, Xor, Exch, Cas, Add, Inc, Dec, Min, Max };

static uint64_t addFloats(uint64_t a, uint64_t b, Type type, bool flushes) {
  auto flush = [&](double value) {
    return flushes && std::abs(value) < 0x1p-126 ? std::copysign(0, value)
                                                 : value;
  };
  double sum = flush(decodeElement(a, type)) + flush(decodeElement(b, type));
  return encodeElement(flush(sum), type, Rounding::Nearest);
}

static uint64_t combine(const Instruction &instruction, uint64_t old,
                        uint64_t b, uint64_t c) {
  Type type = instruction.type;
  bool isLess = type.isSigned() ? int64_t(old) < int64_t(b) : old < b;
  switch (Atomic(instruction.mode)) {
  case Atomic::And:
    return old & b;
  case Atomic::Or:
    return old | b;
  case Atomic::Xor:
    return old ^ b;
  case Atomic::Exch:
    return b;
  case Atomic::Cas:
    return old == b ? c : old;
  case Atomic::Add:
    // In global memory, subnormal `f32` are flushed to zero.
    return type.isFloat() ? addFloats(old, b, type,
                                      type.getBits() == 32 &&
                                          instruction.space != Space::Shared)
                          : old + b;
  case Atomic::Inc:
    return isLess ? old + 1 : 0;
  case Atomic::Dec:
    return old == 0 || old > b ? b : old - 1;
  case Atomic::Min:
    return isLess ? old : b;
  default:
    return isLess ? b : old;
  }
}

static void executeAtomic(Warp &warp, const Instruction &instruction) {
  Type type = instruction.type;
  Request request(warp, Access::Atomic, instruction.space, type.getBits() / 8,
                  instruction.operands[1], instruction.offsets[0]);
  request.resolve();
  Lanes<uint64_t> olds = {}, b = warp.read(instruction.operands[2]),
                  c = warp.read(instruction.operands[3]);
  forEachLane(warp.mask, [&](unsigned lane) {
    std::memcpy(&olds[lane], request.data[lane], request.bytes);
    uint64_t value = combine(instruction, extend(olds[lane], type),
                             extend(b[lane], type), c[lane]);
    std::memcpy(request.data[lane], &value, request.bytes);
  });
  warp.write(instruction.operands[0], olds);
}

static Handler decodeAtomic(Statement &s) {
  Instruction &instruction = s.instruction;
  skipOrdering(s, "relaxed acquire release acq_rel");
  Space space = instruction.space = s.takeSpace();
  if (space > Space::Shared && space != Space::Generic)
    s.reject("needs global or shared memory");
  instruction.mode = s.expectOneOf("and or xor exch cas add inc dec min max");
  auto operation = Atomic(instruction.mode);
  Type type = instruction.type =
      s.takeType(operation == Atomic::Cas   ? "b16 b32 b64"
                 : operation < Atomic::Cas  ? "b32 b64"
                 : operation == Atomic::Add ? "u32 s32 u64 f32 f64"
                 : operation < Atomic::Min  ? "u32"
                                            : "u32 s32 u64 s64");
  if (s.is("atom"))
    s.addResult(type);
  else
    s.addImplicit({SinkRow, false});
  instruction.offsets[0] = s.addAddress(space);
  s.addSource(type);
  if (operation == Atomic::Cas)
    s.addSource(type);
  return executeAtomic;
}

/// The bytes are written at once, but nothing may touch them until the wait.
/// `count` is their number; the third operand says how many are not zeros, or,
/// with `flag`, is a predicate that makes all of them zeros.
static void executeCopy(Warp &warp, const Instruction &instruction) {
  unsigned bytes = instruction.count;
  Request to(warp, Access::AsyncWrite, Space::Shared, bytes,
             instruction.operands[0], instruction.offsets[0]);
  Request from(warp, Access::Read, Space::Global, bytes,
               instruction.operands[1], instruction.offsets[1]);
  Row sizes = warp.getRow(instruction.operands[2]);
  forEachLane(warp.mask, [&](unsigned lane) {
    if (instruction.flag)
      sizes[lane] = sizes[lane] ? 0 : bytes;
    if (sizes[lane] > bytes)
      warp.fault(Result::IllegalInstruction, lane, "a cp.async of ", bytes,
                 " bytes has a source size of ", sizes[lane]);
    if (!sizes[lane])
      from.lanes &= ~(1u << lane);
  });
  from.globalBytes = &sizes;
  from.resolve();
  to.resolve();

  AsyncCopy copy = {warp.mask, bytes, {}, warp.committedGroups};
  forEachLane(warp.mask, [&](unsigned lane) {
    copy.offsets[lane] = to.addresses[lane];
    if (sizes[lane] < bytes)
      std::memset(to.data[lane], 0, bytes);
    if (sizes[lane])
      std::memcpy(to.data[lane], from.data[lane], sizes[lane]);
  });
  warp.copies.push_back(copy);
}

static void executeCommit(Warp &warp, const Instruction &) {
  forEachLane(warp.mask, [&](unsigned lane) { ++warp.committedGroups[lane]; });
}

/// The first offset is how many of the latest groups may stay pending.
static void executeWait(Warp &warp, const Instruction &instruction) {
  std::vector<AsyncCopy> &copies = warp.copies;
  Use use = warp.getUse(Access::CompletedWrite);
  for (AsyncCopy &copy : copies)
    forEachLane(copy.lanes & warp.mask, [&](unsigned lane) {
      if (warp.committedGroups[lane] - copy.groups[lane] <=
          instruction.offsets[0])
        return;
      warp.block.shared.record(use, warp.clock, copy.offsets[lane], copy.bytes);
      copy.lanes &= ~(1u << lane);
    });
  copies.erase(
      std::remove_if(copies.begin(), copies.end(),
                     [](const AsyncCopy &copy) { return !copy.lanes; }),
      copies.end());
}

static Handler decodeAsyncCopy(Statement &s) {
  Instruction &instruction = s.instruction;
  s.expectOneOf("async");
  s.require(80, 70);
  if (s.take("commit_group"))
    return executeCommit;
  if (s.take("wait_group")) {
    instruction.offsets[0] = s.takeCount();
    return executeWait;
  }
  if (s.take("wait_all"))
    return [](Warp &warp, const Instruction &instruction) {
      executeCommit(warp, instruction);
      executeWait(warp, instruction);
    };

  bool bypassesL1 = s.expectOneOf("ca cg");
  if (s.takeSpace() != Space::Shared || s.takeSpace() != Space::Global)
    s.reject("must copy to shared from global memory");
  skipPrefetchSize(s);
  instruction.offsets[0] = s.addAddress(Space::Shared);
  instruction.offsets[1] = s.addAddress(Space::Global);
  uint32_t bytes = s.takeCount();
  if (bytes != 16 && (bypassesL1 || (bytes != 4 && bytes != 8)))
    s.reject("cannot copy ", bytes, " bytes");
  instruction.count = bytes;
  if (s.isAt(";")) {
    s.addConstant(bytes, kU32);
    return executeCopy;
  }
  std::optional<Register> last = s.peekRegister();
  instruction.flag = last && last->type.kind == Type::Predicate;
  if (instruction.flag)
    s.require(80, 75);
  s.addSource(instruction.flag ? kPredicate : kU32);
  return executeCopy;
}

static Handler decodeFence(Statement &s) {
  if (s.is("fence") && s.take("proxy")) {
    s.require(90, 80);
    s.expectOneOf("async");
    s.takeOneOf("shared::cta shared::cluster");
    return [](Warp &warp, const Instruction &) { warp.fenceAsyncProxy(); };
  }
  if (s.is("fence") && s.take("mbarrier_init")) {
    s.require(90, 80);
    s.expectOneOf("release");
    s.expectOneOf("cluster");
  } else {
    s.takeOneOf(s.is("fence") ? "sc acq_rel" : "");
    s.expectOneOf(s.is("fence") ? "cta gpu sys" : "cta gl sys");
  }
  return [](Warp &, const Instruction &) {};
}

Handler mlir::qops::sim::decodeMemory(Statement &s) {
  if (s.is("ld ldu st"))
    return decodeLoadOrStore(s);
  if (s.is("cvta"))
    return decodeConvertAddress(s);
  if (s.is("atom red"))
    return decodeAtomic(s);
  if (s.is("cp"))
    return decodeAsyncCopy(s);
  return s.is("fence membar") ? decodeFence(s) : nullptr;
}
