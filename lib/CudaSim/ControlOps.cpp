//===- ControlOps.cpp - Branches, barriers and exchanges between lanes ----===//

#include "Statement.h"
#include "Warp.h"

using namespace mlir::qops::sim;

void mlir::qops::sim::executeExit(Warp &warp, const Instruction &) {
  warp.exit();
}

static void executeBranch(Warp &warp, const Instruction &instruction) {
  warp.jump(warp.mask, instruction.targets[0]);
}

static void executeIndexedBranch(Warp &warp, const Instruction &instruction) {
  forEachLane(warp.mask, [&](unsigned lane) {
    uint32_t index = warp.getRow(instruction.operands[0])[lane];
    if (index >= instruction.targets.size())
      warp.fault(Result::IllegalInstruction, lane, "branch index ", index,
                 " is out of range");
    warp.jump(1u << lane, instruction.targets[index]);
  });
}

static void executeTrap(Warp &warp, const Instruction &) {
  warp.fault(Result::LaunchFailed, getFirstLane(warp.mask), "trap");
}

static Handler decodeTerminator(Statement &s) {
  s.instruction.isTerminator = true;
  if (s.is("trap"))
    return executeTrap;
  s.take("uni");
  if (s.is("ret exit"))
    return executeExit;
  if (s.is("bra")) {
    s.addTarget(/*isList=*/false);
    return executeBranch;
  }
  s.expectOneOf("idx");
  s.addSource(kU32);
  s.addTarget(/*isList=*/true);
  return executeIndexedBranch;
}

/// The predicate that is the second operand, which `flag` negates.
static Mask readVotes(const Warp &warp, const Instruction &instruction) {
  Mask votes = warp.readPredicate(instruction.operands[1]);
  return (instruction.flag ? ~votes : votes) & warp.mask;
}

enum class Tally { None, Count, All, Any };

/// The operands are a result, the barrier, its threads, and a vote that `flag`
/// negates.
static void arriveAtBarrier(Warp &warp, const Instruction &instruction) {
  unsigned lane = getFirstLane(warp.mask);
  Mask votes = warp.readPredicate(instruction.operands[3]);
  warp.block.arrive(
      warp, warp.getRow(instruction.operands[1])[lane],
      warp.getRow(instruction.operands[2])[lane],
      __builtin_popcount((instruction.flag ? ~votes : votes) & warp.mask));
}

/// Runs once to enter the barrier, and once to leave it.
static void executeBarrier(Warp &warp, const Instruction &instruction) {
  if (!warp.barrier) {
    if (warp.gatherAll()) {
      warp.enterBarrier();
      arriveAtBarrier(warp, instruction);
    }
    return;
  }
  auto tally = Tally(instruction.mode);
  uint32_t needed =
      tally == Tally::All ? getVolume(warp.block.launch.block) : 1;
  Row results;
  results.fill(tally == Tally::Count ? warp.barrierVotes
                                     : -uint32_t(warp.barrierVotes >= needed));
  warp.write(instruction.operands[0], results);
}

static Handler decodeBarrier(Statement &s) {
  if (s.is("bar") && s.take("warp")) {
    s.expectOneOf("sync");
    s.addSource(kU32);
    return [](Warp &warp, const Instruction &instruction) {
      warp.gather(warp.getRow(instruction.operands[0]));
    };
  }
  s.take("cta");
  s.instruction.isAligned = s.take("aligned") || s.is("bar");
  enum Operation { Sync, Reduce, Arrive };
  unsigned operation = s.expectOneOf("sync red arrive");
  if (operation == Reduce) {
    s.instruction.mode = 1 + s.expectOneOf("popc and or");
    s.addResult(
        s.takeType(Tally(s.instruction.mode) == Tally::Count ? "u32" : "pred"));
  } else {
    s.addImplicit({SinkRow, false});
  }
  if (s.peekRegister())
    s.addSource(kU32);
  else if (uint32_t number = s.takeCount(); number < kNamedBarriers)
    s.addConstant(number, kU32);
  else
    s.reject("needs a barrier from 0 to 15");
  if (operation == Arrive || (operation == Sync && !s.isAt(";")))
    s.addSource(kU32);
  else
    s.addConstant(0, kU32);
  if (operation == Reduce)
    s.instruction.flag = s.addCondition();
  if (operation != Arrive)
    return executeBarrier;
  return [](Warp &warp, const Instruction &instruction) {
    if (warp.gatherAll())
      arriveAtBarrier(warp, instruction);
  };
}

/// PTX leaves open which member is the leader, but it is always the same.
static void executeElect(Warp &warp, const Instruction &instruction) {
  if (!warp.gather(warp.getRow(instruction.operands[2])))
    return;
  Row leader;
  leader.fill(getFirstLane(warp.mask));
  warp.write(instruction.operands[0], leader);
  warp.writePredicate(instruction.operands[1], 1u << leader[0]);
}

static Handler decodeElect(Statement &s) {
  s.require(90, 80);
  s.expectOneOf("sync");
  s.addResult(kU32);
  s.addSecondResult();
  s.addSource(kU32);
  return executeElect;
}

enum class Shuffle { Up, Down, Butterfly, Index };

static void executeShuffle(Warp &warp, const Instruction &instruction) {
  const Row &values = warp.getRow(instruction.operands[2]),
            &b = warp.getRow(instruction.operands[3]),
            &c = warp.getRow(instruction.operands[4]),
            &members = warp.getRow(instruction.operands[5]);
  if (!warp.gather(members))
    return;
  auto shuffle = Shuffle(instruction.mode);
  Row results = {};
  Mask inRange = 0;
  forEachLane(warp.mask, [&](int lane) {
    int operand = b[lane] & 31, segment = c[lane] >> 8 & 31;
    int first = lane & segment, limit = first | (c[lane] & 31 & ~segment);
    int source = shuffle == Shuffle::Up          ? lane - operand
                 : shuffle == Shuffle::Down      ? lane + operand
                 : shuffle == Shuffle::Butterfly ? lane ^ operand
                                                 : first | (operand & ~segment);
    if (shuffle == Shuffle::Up ? source >= limit : source <= limit)
      inRange |= 1u << lane;
    else
      source = lane;
    // What an absent lane gives is undefined, and harmless if it is not used.
    bool isPresent = (members[lane] & warp.mask) >> source & 1;
    results[lane] = isPresent ? values[source] : 0xDEADBEEF;
  });
  warp.write(instruction.operands[0], results);
  warp.writePredicate(instruction.operands[1], inRange);
}

static Handler decodeShuffle(Statement &s) {
  s.expectOneOf("sync");
  s.instruction.mode = s.expectOneOf("up down bfly idx");
  Type type = s.takeType("b32");
  s.addResult(type);
  s.addSecondResult();
  for (int source = 0; source < 4; ++source)
    s.addSource(type);
  return executeShuffle;
}

/// Gives each lane a function of the members that it names in the third
/// operand.
template <typename Function>
static void reduceMembers(Warp &warp, const Instruction &instruction,
                          Function function) {
  const Row &members = warp.getRow(instruction.operands[2]);
  if (!warp.gather(members))
    return;
  Row results = {};
  forEachLane(warp.mask, [&](unsigned lane) {
    results[lane] = function(members[lane] & warp.mask);
  });
  warp.write(instruction.operands[0], results);
}

enum class Vote { All, Any, Uniform, Ballot };

static void executeVote(Warp &warp, const Instruction &instruction) {
  Mask votes = readVotes(warp, instruction);
  reduceMembers(warp, instruction, [&](Mask members) {
    auto vote = Vote(instruction.mode);
    Mask ayes = votes & members;
    if (vote == Vote::Ballot)
      return ayes;
    return -uint32_t(vote == Vote::Any
                         ? ayes != 0
                         : ayes == members || (vote == Vote::Uniform && !ayes));
  });
}

static Handler decodeVote(Statement &s) {
  s.expectOneOf("sync");
  s.instruction.mode = s.expectOneOf("all any uni ballot");
  s.addResult(
      s.takeType(Vote(s.instruction.mode) == Vote::Ballot ? "b32" : "pred"));
  s.instruction.flag = s.addCondition();
  s.addSource(kU32);
  return executeVote;
}

enum class Reduction { And, Or, Xor, Add, Min, Max };

static uint32_t reduce(const Instruction &instruction, uint32_t a, uint32_t b) {
  bool isLess = instruction.type.isSigned() ? int32_t(a) < int32_t(b) : a < b;
  const uint32_t results[] = {a & b, a | b,          a ^ b,
                              a + b, isLess ? a : b, isLess ? b : a};
  return results[instruction.mode];
}

static void executeReduction(Warp &warp, const Instruction &instruction) {
  const Row &values = warp.getRow(instruction.operands[1]);
  reduceMembers(warp, instruction, [&](Mask members) {
    uint32_t result = values[getFirstLane(members)];
    forEachLane(members & (members - 1), [&](unsigned lane) {
      result = reduce(instruction, result, values[lane]);
    });
    return result;
  });
}

static Handler decodeReduction(Statement &s) {
  s.require(80, 70);
  s.expectOneOf("sync");
  s.instruction.mode = s.expectOneOf("and or xor add min max");
  s.instruction.type = s.takeType(
      Reduction(s.instruction.mode) < Reduction::Add ? "b32" : "u32 s32");
  s.addOperands(s.instruction.type, 2);
  return executeReduction;
}

static void executeActiveMask(Warp &warp, const Instruction &instruction) {
  Row results;
  results.fill(warp.mask);
  warp.write(instruction.operands[0], results);
}

Handler mlir::qops::sim::decodeControl(Statement &s) {
  if (s.is("bra brx ret exit trap"))
    return decodeTerminator(s);
  if (s.is("activemask")) {
    s.addResult(s.takeType("b32"));
    return executeActiveMask;
  }
  if (!s.is("bar barrier elect shfl vote redux"))
    return nullptr;
  s.instruction.isConvergent = true;
  if (s.is("bar barrier"))
    return decodeBarrier(s);
  if (s.is("elect"))
    return decodeElect(s);
  if (s.is("shfl"))
    return decodeShuffle(s);
  return s.is("vote") ? decodeVote(s) : decodeReduction(s);
}
