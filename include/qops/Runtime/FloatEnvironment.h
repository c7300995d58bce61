//===- FloatEnvironment.h - Default float modes for a scope -----*- C++ -*-===//

#ifndef QOPS_RUNTIME_FLOATENVIRONMENT_H
#define QOPS_RUNTIME_FLOATENVIRONMENT_H

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace mlir::qops::runtime {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on
/// nothing, whatever the host program chose. It uses the control register
/// directly, since `fesetenv` would also reload the slow x87 state.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() : saved(read()) {
    if (differs())
      write(kDefault);
  }
  ~DefaultFloatEnvironment() {
    if (differs())
      write(saved);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;

private:
#if defined(__x86_64__)
  static constexpr uint64_t kDefault = 0x1F80, kStatusFlags = 0x3F;
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t control) { _mm_setcsr(control); }
#elif defined(__aarch64__)
  static constexpr uint64_t kDefault = 0, kStatusFlags = 0;
  static uint64_t read() {
    uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
  }
  static void write(uint64_t control) {
    asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
  }
#else
#error "qops runs on x86-64 and AArch64"
#endif

  bool differs() const { return (saved & ~kStatusFlags) != kDefault; }

  uint64_t saved;
};

} // namespace mlir::qops::runtime

#endif // QOPS_RUNTIME_FLOATENVIRONMENT_H
