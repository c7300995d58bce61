//===- Request.cpp - One access to memory by the lanes of a warp ----------===//

#include "Request.h"

#include <algorithm>

using namespace mlir::qops::sim;

constexpr int kWindowBits = 32;
constexpr unsigned kBanks = 32, kBankBytes = 4;

uint64_t mlir::qops::sim::getWindow(Space space) {
  return space == Space::Global
             ? 0
             : uint64_t(1) << 52 | uint64_t(space) << kWindowBits;
}

static Space findSpace(uint64_t address) {
  for (Space space : {Space::Shared, Space::Local, Space::Const, Space::Param})
    if (address >> kWindowBits == getWindow(space) >> kWindowBits)
      return space;
  return Space::Global;
}

Request::Request(Warp &warp, Access access, Space space, unsigned bytes,
                 Operand address, int64_t offset)
    : warp(warp), access(access), space(space), bytes(bytes), lanes(warp.mask),
      addresses(warp.read(address)) {
  uint64_t width = address.isWide ? UINT64_MAX : UINT32_MAX;
  for (uint64_t &value : addresses)
    value = (value + offset) & width;
}

static std::string describeAccess(Space space, Access access, unsigned bytes) {
  constexpr const char *kSpaces[] = {"global", "shared", "local", "constant",
                                     "parameter"};
  constexpr const char *kAccesses[] = {
      "read",     "write",        "atomic",      "write",        "cp.async",
      "cp.async", "write by TMA", "read by TMA", "read by wgmma"};
  return concat(kSpaces[int(space)], " ", kAccesses[int(access)], " of ", bytes,
                bytes == 1 ? " byte at " : " bytes at ");
}

/// `size` is that of all the memory of `space`.
static void checkOffset(const Warp &warp, unsigned lane, Space space,
                        Access access, uint64_t offset, unsigned bytes,
                        uint64_t size) {
  bool isInBounds = offset < size && bytes <= size - offset;
  if (!isInBounds || offset & (bytes - 1))
    warp.fault(isInBounds ? Result::MisalignedAddress : Result::IllegalAddress,
               lane, isInBounds ? "misaligned " : "out-of-bounds ",
               describeAccess(space, access, bytes), "offset ", int64_t(offset),
               " of ", size, " bytes");
}

/// Triton has several warps store one value in one place.
static bool storesAgain(const Request &request, unsigned lane,
                        const uint8_t *old) {
  if (!request.elements)
    return false;
  for (unsigned byte = 0; byte < request.bytes; ++byte) {
    uint64_t element =
        request.warp.read(request.elements[byte / request.elementBytes])[lane];
    if (old[byte] != uint8_t(element >> byte % request.elementBytes * 8))
      return false;
  }
  return true;
}

uint8_t *mlir::qops::sim::accessShared(Warp &warp, unsigned lane,
                                       const Use &use, uint64_t address,
                                       unsigned bytes, const Request *request) {
  SharedMemory &shared = warp.block.shared;
  uint64_t offset = address - kSharedBase;
  checkOffset(warp, lane, Space::Shared, use.access, offset, bytes,
              shared.getBytes());
  if (!shared.record(use, warp.clock, offset, bytes) &&
      !(request && storesAgain(*request, lane, shared.at(offset)) &&
        shared.record(warp.getUse(Access::Rewrite), warp.clock, offset, bytes)))
    warp.fault(Result::LaunchFailed, lane,
               describeAccess(Space::Shared, use.access, bytes), "offset ",
               offset, ": ", shared.describeHazard(use, warp.clock, offset));
  return shared.at(offset);
}

void Request::resolveGlobal(Mask part) {
  constexpr uint64_t kSectorBytes = TrafficCounters::kSectorBytes;
  const Launch &launch = warp.block.launch;
  Allocation allocation;
  Lanes<uint64_t> sectors;
  Row usedBytes;
  unsigned sectorCount = 0;
  uint64_t highest = 0;
  forEachLane(part, [&](unsigned lane) {
    uint64_t address = addresses[lane];
    unsigned size = globalBytes ? (*globalBytes)[lane] : bytes;
    auto fault = [&](Result result, const char *what, const char *why) {
      warp.fault(result, lane, what,
                 describeAccess(Space::Global, access, bytes),
                 launch.memory.describe(address), why);
    };
    if (!allocation.contains(address, size)) {
      const Allocation *found = launch.memory.find(address);
      if (!found || !found->contains(address, size))
        fault(Result::IllegalAddress, "out-of-bounds ", "");
      if (found->device != launch.device && !found->isHost)
        fault(Result::IllegalAddress, "", " on another device");
      allocation = *found;
    }
    if (address & (bytes - 1))
      fault(Result::MisalignedAddress, "misaligned ", "");
    data[lane] = allocation.at(address);

    uint64_t sector = address / kSectorBytes;
    unsigned index = sector > highest ? 0 : sectorCount;
    while (index && sectors[index - 1] != sector)
      --index;
    if (!index) {
      sectors[sectorCount] = sector;
      usedBytes[sectorCount] = 0;
      index = ++sectorCount;
      highest = std::max(highest, sector);
    }
    usedBytes[index - 1] |= ((1u << size) - 1) << address % kSectorBytes;
  });

  Counters &counters = warp.block.counters;
  TrafficCounters &traffic =
      access == Access::Read ? counters.fetched : counters.stored;
  traffic.sectors += sectorCount;
  for (unsigned index = 0; index < sectorCount; ++index)
    traffic.usedBytes += __builtin_popcount(usedBytes[index]);
}

/// The most distinct addresses that any one bank has to serve. Accesses are
/// aligned, so those of `unit` bytes either share all their banks or none.
static unsigned countWavefronts(const Lanes<uint64_t> &offsets, Mask phase,
                                unsigned unit) {
  Lanes<uint32_t> seen;
  uint8_t depths[kBanks] = {};
  unsigned count = 0, deepest = 0;
  forEachLane(phase, [&](unsigned lane) {
    uint32_t offset = offsets[lane] & ~(unit - 1);
    uint8_t &depth = depths[offset / kBankBytes % kBanks];
    if (depth && std::find(seen.data(), seen.data() + count, offset) !=
                     seen.data() + count)
      return;
    seen[count++] = offset;
    deepest = std::max<unsigned>(deepest, ++depth);
  });
  return deepest;
}

void Request::resolveShared(Mask part) {
  Use use = warp.getUse(access);
  forEachLane(part, [&](unsigned lane) {
    data[lane] = accessShared(warp, lane, use, addresses[lane], bytes, this);
    addresses[lane] -= kSharedBase;
  });

  // A phase is as many lanes as the banks could serve at once.
  unsigned unit = std::max(bytes, kBankBytes);
  unsigned phaseLanes = kBanks * kBankBytes / unit;
  for (unsigned first = 0; first < kWarpSize; first += phaseLanes)
    if (Mask phase = part & (kAllLanes >> (kWarpSize - phaseLanes) << first)) {
      unsigned wavefronts = countWavefronts(addresses, phase, unit);
      warp.count(&IssueCounters::wavefronts, wavefronts);
      warp.count(&IssueCounters::bankConflicts, wavefronts - 1);
    }
}

void Request::resolve(Space actual, Mask part) {
  if (actual == Space::Global)
    return resolveGlobal(part);
  if (actual == Space::Shared)
    return resolveShared(part);
  const Launch &launch = warp.block.launch;
  if (actual == Space::Local) {
    uint64_t size = launch.kernel.localBytes;
    return forEachLane(part, [&](unsigned lane) {
      checkOffset(warp, lane, actual, access, addresses[lane], bytes, size);
      data[lane] = &warp.localMemory[lane * size + addresses[lane]];
    });
  }
  if (access != Access::Read)
    warp.fault(Result::IllegalAddress, getFirstLane(part),
               "a write to read-only memory");
  const std::vector<uint8_t> &memory =
      actual == Space::Const ? launch.program.constMemory : launch.parameters;
  forEachLane(part, [&](unsigned lane) {
    checkOffset(warp, lane, actual, access, addresses[lane], bytes,
                memory.size());
    data[lane] = const_cast<uint8_t *>(&memory[addresses[lane]]);
  });
}

void Request::resolve() {
  if (space != Space::Generic)
    return resolve(space, lanes);
  Mask parts[int(Space::Generic)] = {};
  forEachLane(lanes, [&](unsigned lane) {
    Space actual = findSpace(addresses[lane]);
    addresses[lane] -= getWindow(actual);
    parts[int(actual)] |= 1u << lane;
  });
  for (int actual = 0; actual < int(Space::Generic); ++actual)
    if (parts[actual])
      resolve(Space(actual), parts[actual]);
}

void Request::checkSharedBounds(Mask others) {
  forEachLane(others, [&](unsigned lane) {
    checkOffset(warp, lane, Space::Shared, access,
                addresses[lane] - kSharedBase, bytes,
                warp.block.shared.getBytes());
  });
}
