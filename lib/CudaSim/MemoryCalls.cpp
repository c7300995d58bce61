//===- MemoryCalls.cpp - Allocating, copying and filling memory -----------===//

#include "System.h"

#include <cstring>

using namespace mlir::qops::sim;

void System::cuMemGetInfo_v2(size_t *free, size_t *total) {
  dereference(total) = settings.memoryBytes;
  dereference(free) = *total - memory.getUsedBytes(getCurrentDevice());
}

void System::cuMemAlloc_v2(uint64_t *address, size_t bytes) {
  checkCaptureModes("an allocation");
  dereference(address);
  if (!bytes)
    fail(Result::InvalidValue, "an allocation cannot be empty");
  size_t free = 0, total = 0;
  cuMemGetInfo_v2(&free, &total);
  if (bytes > free)
    fail(Result::OutOfMemory, "out of memory");
  *address = memory.allocate(getCurrentDevice(), bytes, false).address;
}

void System::release(uint64_t address, bool isHost) {
  if (!address)
    return;
  const Allocation *allocation = memory.find(address);
  if (!allocation || allocation->address != address ||
      allocation->isHost != isHost)
    fail(Result::InvalidValue, "cannot free ", memory.describe(address), " as ",
         isHost ? "host" : "device", " memory");
  memory.free(address);
}

void System::cuMemFree_v2(uint64_t address) {
  checkCaptureModes("freeing memory");
  completeDevice(getCurrentDevice());
  release(address, false);
}

void System::cuMemAllocAsync(uint64_t *address, size_t bytes, Handle stream) {
  queue(stream, [] {});
  cuMemAlloc_v2(address, bytes);
}

void System::cuMemFreeAsync(uint64_t address, Handle stream) {
  queue(stream, [this, address] { release(address, false); });
}

void System::cuMemAllocHost_v2(void **pointer, size_t bytes) {
  dereference(pointer);
  if (!bytes)
    fail(Result::InvalidValue, "an allocation cannot be empty");
  *pointer = memory.allocate(getCurrentDevice(), bytes, true).data;
}

void System::cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
  checkFlags(flags, /*PORTABLE, DEVICEMAP, WRITECOMBINED*/ 7);
  cuMemAllocHost_v2(pointer, bytes);
}

void System::cuMemFreeHost(void *pointer) {
  release(reinterpret_cast<uint64_t>(pointer), true);
}

void System::cuMemGetAddressRange_v2(uint64_t *base, size_t *bytes,
                                     uint64_t address) {
  const Allocation *allocation = memory.find(address);
  if (!allocation)
    fail(Result::NotFound, "no memory is at ", memory.describe(address));
  if (base)
    *base = allocation->address;
  if (bytes)
    *bytes = allocation->bytes;
}

/// For memory that is not ours, the answers are those for no allocation.
void System::readAttribute(void *value, int attribute, uint64_t address) const {
  const Allocation *found = memory.find(address);
  auto answer = [&](auto result) {
    dereference(static_cast<decltype(result) *>(value)) = result;
  };
  switch (attribute) {
  case /*CONTEXT*/ 1:
    return answer(found ? devices[found->device].context : 0);
  case /*MEMORY_TYPE*/ 2:
    return answer(!found ? 0u : found->isHost ? 1u : 2u);
  case /*DEVICE_POINTER*/ 3:
    return answer(found ? address : 0);
  case /*IS_MANAGED*/ 8:
    return answer(false);
  case /*DEVICE_ORDINAL*/ 9:
    return answer(found ? found->device : /*CU_DEVICE_INVALID*/ -2);
  case /*RANGE_START_ADDR*/ 11:
    return answer(found ? found->address : 0);
  case /*RANGE_SIZE*/ 12:
    return answer(found ? found->bytes : 0);
  default:
    fail(Result::InvalidValue, "the pointer attribute ", attribute,
         " is not simulated");
  }
}

void System::cuPointerGetAttribute(void *value, int attribute,
                                   uint64_t address) {
  getDeviceBytes(address, 1);
  readAttribute(value, attribute, address);
}

void System::cuPointerGetAttributes(unsigned count, int *attributes,
                                    void **values, uint64_t address) {
  dereference(attributes);
  dereference(values);
  for (unsigned i = 0; i < count; ++i)
    readAttribute(values[i], attributes[i], address);
}

uint8_t *System::getDeviceBytes(uint64_t address, uint64_t bytes) const {
  const Allocation *allocation = memory.find(address);
  if (!allocation || !allocation->contains(address, bytes))
    fail(Result::InvalidValue, "out-of-bounds range of ", bytes, " bytes at ",
         memory.describe(address));
  return allocation->at(address);
}

template <typename T>
static T *checkHost(T *pointer) {
  if (!pointer ||
      DeviceMemory::isDeviceAddress(reinterpret_cast<uint64_t>(pointer)))
    fail(Result::InvalidValue, "a host pointer is ",
         pointer ? "a device address" : "null");
  return pointer;
}

void System::cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes,
                                  Handle stream) {
  if (!bytes)
    return queue(stream, [] {});
  getDeviceBytes(to, bytes);
  const auto *source = static_cast<const uint8_t *>(checkHost(from));
  // Pageable memory has been read by the time that the call returns.
  std::vector<uint8_t> staged;
  if (settings.isLazy && !memory.find(reinterpret_cast<uint64_t>(from)))
    staged.assign(source, source + bytes);
  queue(stream, [=, staged = std::move(staged)] {
    std::memmove(getDeviceBytes(to, bytes),
                 staged.empty() ? source : staged.data(), bytes);
  });
}

void System::cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t bytes,
                                  Handle stream) {
  if (!bytes)
    return queue(stream, [] {});
  checkHost(to);
  getDeviceBytes(from, bytes);
  queue(stream, [=] { std::memmove(to, getDeviceBytes(from, bytes), bytes); });
}

void System::cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes,
                                  Handle stream) {
  if (!bytes)
    return queue(stream, [] {});
  getDeviceBytes(to, bytes);
  getDeviceBytes(from, bytes);
  if (to != from && to < from + bytes && from < to + bytes)
    fail(Result::InvalidValue, "the ranges of a copy overlap");
  queue(stream, [=] {
    std::memmove(getDeviceBytes(to, bytes), getDeviceBytes(from, bytes), bytes);
  });
}

void System::cuMemsetD8Async(uint64_t to, uint8_t value, size_t count,
                             Handle stream) {
  if (!count)
    return queue(stream, [] {});
  getDeviceBytes(to, count);
  queue(stream, [=] { std::memset(getDeviceBytes(to, count), value, count); });
}

void System::cuMemsetD32Async(uint64_t to, uint32_t value, size_t count,
                              Handle stream) {
  if (to % sizeof(value) || count > SIZE_MAX / sizeof(value))
    fail(Result::InvalidValue, "cannot fill ", count, " words at ",
         memory.describe(to));
  if (!count)
    return queue(stream, [] {});
  getDeviceBytes(to, count * sizeof(value));
  queue(stream, [=] {
    uint8_t *data = getDeviceBytes(to, count * sizeof(value));
    for (size_t i = 0; i < count; ++i)
      std::memcpy(data + i * sizeof(value), &value, sizeof(value));
  });
}

// The rest use the legacy default stream. Only a copy from or to the host
// waits.

void System::cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes) {
  cuMemcpyHtoDAsync_v2(to, from, bytes, 0);
  completeStream(0);
}

void System::cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes) {
  cuMemcpyDtoHAsync_v2(to, from, bytes, 0);
  completeStream(0);
}

void System::cuMemcpyDtoD_v2(uint64_t to, uint64_t from, size_t bytes) {
  cuMemcpyDtoDAsync_v2(to, from, bytes, 0);
}

void System::cuMemsetD8_v2(uint64_t to, uint8_t value, size_t count) {
  cuMemsetD8Async(to, value, count, 0);
}

void System::cuMemsetD32_v2(uint64_t to, uint32_t value, size_t count) {
  cuMemsetD32Async(to, value, count, 0);
}
