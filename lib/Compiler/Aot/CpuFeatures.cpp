//===- CpuFeatures.cpp - How a library detects a CPU's features -----------===//

#include "CpuFeatures.h"

/// The registers of `cpuid`.
constexpr int64_t kEax = 0, kEbx = 1, kEcx = 2, kEdx = 3;

/// The bits of XCR0 for vectors of 256 and 512 bits.
constexpr int64_t kYmmState = 0x6, kZmmState = 0xE6;

/// `AT_HWCAP` and `AT_HWCAP2`.
constexpr int64_t kCapabilities = 16, kMoreCapabilities = 26;

constexpr QopsFeatureDescription kCpuFeatures[] = {
    // name, leaf, subleaf, word, bit, state
    {"sse2", 1, 0, kEdx, 26, 0},
    {"fma", 1, 0, kEcx, 12, kYmmState},
    {"f16c", 1, 0, kEcx, 29, kYmmState},
    {"bmi", 7, 0, kEbx, 3, 0},
    {"avx2", 7, 0, kEbx, 5, kYmmState},
    {"bmi2", 7, 0, kEbx, 8, 0},
    {"avx512f", 7, 0, kEbx, 16, kZmmState},
    {"avx512dq", 7, 0, kEbx, 17, kZmmState},
    {"avx512bw", 7, 0, kEbx, 30, kZmmState},
    {"avx512vl", 7, 0, kEbx, 31, kZmmState},
    {"avx512vnni", 7, 0, kEcx, 11, kZmmState},
    {"avxvnni", 7, 1, kEax, 4, kYmmState},
    {"amx-tile", 7, 0, kEdx, 24, kQopsTileState},
    {"amx-int8", 7, 0, kEdx, 25, kQopsTileState},
    {"fp-armv8", kCapabilities, 0, 0, 0, 0},
    {"neon", kCapabilities, 0, 0, 1, 0},
    {"dotprod", kCapabilities, 0, 0, 20, 0},
    {"i8mm", kMoreCapabilities, 0, 0, 13, 0},
};

const QopsFeatureDescription *mlir::qops::findCpuFeature(llvm::StringRef name) {
  for (const QopsFeatureDescription &feature : kCpuFeatures)
    if (name == feature.name)
      return &feature;
  return nullptr;
}
