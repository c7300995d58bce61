//===- CpuTarget.cpp - CPUs and their instructions, as data ---------------===//
//
// ## CPU instructions
//
// - `amx` multiplies tiles with `tdpbusd` or `tdpbssd`, and falls back on
//   `vpdpbusd` where that is estimated to be faster.
// - `avx512-vnni` and `avx-vnni` use `vpdpbusd`.
// - `avx512` and `avx2` use `vpmaddubsw` on weights that are proved safe, or
//   else `vpmaddwd`.
// - `x86-64` uses `pmaddwd`.
// - `aarch64-i8mm` uses `usmmla`, `smmla` or `ummla`, and for few rows `sudot`,
//   `sdot` or `udot`.
// - `aarch64-dotprod` uses `sdot` or `udot`, and `aarch64` uses `smlal`.
//
// Winograd multiplies 16 bits. So do the depthwise and grouped kernels, unless
// their weights are symmetric and they have VNNI. On `avx2` and `avx512`,
// constant and symmetric depthwise weights are split into two small parts for
// `vpmaddubsw`, except on Zen 1 and 2.
//
// Linux lets a process use AMX only on request, and then wants larger signal
// stacks of it. qops asks when it looks for the host's target, and a library
// when it is loaded. If Linux refuses, the machine counts as one without AMX.
//
//===----------------------------------------------------------------------===//

#include "qops/Target/CpuTarget.h"

#include "qops/Runtime/TilePermission.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#if defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

using namespace llvm;
using namespace mlir::qops;

/// For each kind of operands, the best instruction comes first.
static constexpr DotInstruction kDotInstructions[] = {
    // name, operands, bits, feature, intrinsic, accumulates, saturates, and on
    // Arm depth, stepsPerLoad, rows
    {"vpdpbusd", DotOperands::U8S8, 512, "avx512vnni",
     "llvm.x86.avx512.vpdpbusd.512", true, false},
    {"vpdpbusd", DotOperands::U8S8, 256, "avxvnni",
     "llvm.x86.avx512.vpdpbusd.256", true, false},
    {"vpmaddubsw", DotOperands::U8S8, 512, "avx512bw",
     "llvm.x86.avx512.pmaddubs.w.512", false, true},
    {"vpmaddubsw", DotOperands::U8S8, 256, "avx2", "llvm.x86.avx2.pmadd.ub.sw",
     false, true},
    {"vpdpwssd", DotOperands::S16, 512, "avx512vnni",
     "llvm.x86.avx512.vpdpwssd.512", true, false},
    {"vpdpwssd", DotOperands::S16, 256, "avxvnni",
     "llvm.x86.avx512.vpdpwssd.256", true, false},
    {"vpmaddwd", DotOperands::S16, 512, "avx512bw",
     "llvm.x86.avx512.pmaddw.d.512", false, false},
    {"vpmaddwd", DotOperands::S16, 256, "avx2", "llvm.x86.avx2.pmadd.wd", false,
     false},
    {"pmaddwd", DotOperands::S16, 128, "sse2", "llvm.x86.sse2.pmadd.wd", false,
     false},
    {"fma", DotOperands::F32, 0, "fma", "", true, false},
    {"usmmla", DotOperands::U8S8, 128, "i8mm", "llvm.aarch64.neon.usmmla", true,
     false, 8, 2, 2},
    {"smmla", DotOperands::S8S8, 128, "i8mm", "llvm.aarch64.neon.smmla", true,
     false, 8, 2, 2},
    {"ummla", DotOperands::U8U8, 128, "i8mm", "llvm.aarch64.neon.ummla", true,
     false, 8, 2, 2},
    {"usdot", DotOperands::U8S8, 128, "i8mm", "llvm.aarch64.neon.usdot", true,
     false, 4, 4},
    {"sdot", DotOperands::S8S8, 128, "dotprod", "llvm.aarch64.neon.sdot", true,
     false, 4, 4},
    {"udot", DotOperands::U8U8, 128, "dotprod", "llvm.aarch64.neon.udot", true,
     false, 4, 4},
    // LLVM forms `smlal` from this multiply and the addition after it.
    {"smlal", DotOperands::S16, 128, "neon", "llvm.aarch64.neon.smull", false,
     false, 1, 8},
    {"fmla", DotOperands::F32, 128, "neon", "", true, false, 1, 4},
    // SSE2 has no such instruction, so it is emulated.
    {"fma", DotOperands::F32, 0, "", "", false, false},
    // A multiply and then an add, for products that are exact.
    {"mul", DotOperands::F32, 0, "", "", false, false},
    // Upstream's `amx` dialect knows their intrinsics.
    {"tdpbusd", DotOperands::U8S8, 512, "amx-int8", "", true, false, 4, 1,
     kTileRows},
    {"tdpbssd", DotOperands::S8S8, 512, "amx-int8", "", true, false, 4, 1,
     kTileRows},
};

/// Within an architecture, each row is better than the one before.
static std::vector<CpuTarget> getTargets() {
  const std::string x86 = "x86_64-unknown-linux-gnu";
  auto avx2And = [](std::vector<std::string> features) {
    llvm::append_values(features, "sse2", "avx2", "fma", "f16c", "bmi", "bmi2");
    return features;
  };
  auto avx512And = [&](std::vector<std::string> features) {
    llvm::append_values(features, "avx512f", "avx512bw", "avx512dq",
                        "avx512vl");
    return avx2And(features);
  };
  const std::string arm = "aarch64-unknown-linux-gnu";
  auto neonAnd = [](std::vector<std::string> features) {
    llvm::append_values(features, "neon", "fp-armv8");
    return features;
  };
  constexpr int64_t kKiB = 1024;
  return {
      {"x86-64",
       x86,
       "x86-64",
       "generic",
       {"sse2"},
       128,
       16,
       32 * kKiB,
       256 * kKiB},
      {"avx2", x86, "x86-64", "generic", avx2And({}), 256, 16, 32 * kKiB,
       256 * kKiB},
      {"avx512", x86, "x86-64", "skylake-avx512", avx512And({}), 512, 32,
       32 * kKiB, 1024 * kKiB},
      {"avx-vnni", x86, "x86-64", "alderlake", avx2And({"avxvnni"}), 256, 16,
       32 * kKiB, 1024 * kKiB},
      {"avx512-vnni", x86, "x86-64", "icelake-server",
       avx512And({"avx512vnni"}), 512, 32, 32 * kKiB, 1024 * kKiB},
      {"amx", x86, "x86-64", "icelake-server",
       avx512And({"avx512vnni", "amx-tile", "amx-int8"}), 512, 32, 48 * kKiB,
       2048 * kKiB},
      {"aarch64", arm, "generic", "cortex-a72", neonAnd({}), 128, 32, 32 * kKiB,
       256 * kKiB},
      {"aarch64-dotprod", arm, "generic", "neoverse-n1", neonAnd({"dotprod"}),
       128, 32, 32 * kKiB, 256 * kKiB},
      {"aarch64-i8mm", arm, "generic", "neoverse-v1",
       neonAnd({"dotprod", "i8mm"}), 128, 32, 32 * kKiB, 256 * kKiB},
  };
}

static StringMap<bool> getHostFeatures() {
#if defined(__aarch64__) && defined(__linux__)
  // LLVM's host feature detection omits the dot-product extensions.
  uint64_t first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
  return {{"fp-armv8", (first & HWCAP_FP) != 0},
          {"neon", (first & HWCAP_ASIMD) != 0},
          {"dotprod", (first & HWCAP_ASIMDDP) != 0},
          {"i8mm", (second & HWCAP2_I8MM) != 0}};
#else
  return sys::getHostCPUFeatures();
#endif
}

Expected<CpuTarget> CpuTarget::lookup(StringRef name) {
  std::vector<CpuTarget> targets = getTargets();
  for (CpuTarget &target : llvm::reverse(targets)) {
    if (name == target.name)
      return target;
    if (name == "host" && target.getMissingOnHost().empty()) {
      target.isEarlyZen =
          is_contained({"znver1", "znver2"}, sys::getHostCPUName());
      // Only AMD's cores have SSE4a.
      target.hasSparePipes =
          target.has("avx2") && getHostFeatures().lookup("sse4a");
      if (target.name == "avx2" && sys::getHostCPUName() == "znver3")
        target.tuneCpu = "znver3";
      return target;
    }
  }
  if (name == "host")
    return createStringError("no CPU target runs on " +
                             sys::getProcessTriple());
  return createStringError("unknown CPU target '" + name +
                           "', expected one of " + join(getNames(), ", "));
}

std::vector<StringRef> CpuTarget::getNames() {
  static const std::vector<CpuTarget> kTargets = getTargets();
  std::vector<StringRef> names = {"host"};
  for (const CpuTarget &target : kTargets)
    names.emplace_back(target.name);
  return names;
}

bool CpuTarget::has(StringRef feature) const {
  return is_contained(features, feature);
}

std::string CpuTarget::getFeatureString() const {
  // Without this tuning, LLVM splits `vpdpwssd` in two to shorten its latency.
  return "+" + join(features, ",+") + (isX86() ? ",+fast-dpwssd" : "");
}

std::vector<std::string> CpuTarget::getMissingOnHost() const {
  Triple wanted(triple);
  if (wanted.getArch() != Triple(sys::getProcessTriple()).getArch())
    return {("an " + wanted.getArchName() + " CPU").str()};
  StringMap<bool> host = getHostFeatures();
  std::vector<std::string> missing;
  copy_if(features, std::back_inserter(missing),
          [&](const std::string &feature) { return !host.lookup(feature); });
  if (missing.empty() && has("amx-tile") && !askForTiles())
    missing.emplace_back("the kernel's permission for amx-tile");
  return missing;
}

static bool isOn(const CpuTarget &target, const DotInstruction &dot) {
  return (dot.bits == 0 || dot.bits == target.vectorBits) &&
         (dot.feature.empty() || target.has(dot.feature));
}

std::vector<const DotInstruction *>
CpuTarget::getDots(DotOperands operands) const {
  std::vector<const DotInstruction *> dots;
  for (const DotInstruction &dot : kDotInstructions)
    if (dot.operands == operands && !dot.takesTiles() && isOn(*this, dot))
      dots.push_back(&dot);
  return dots;
}

const DotInstruction *CpuTarget::findDot(StringRef name) const {
  for (const DotInstruction &dot : kDotInstructions)
    if (dot.name == name && isOn(*this, dot))
      return &dot;
  return nullptr;
}

const DotInstruction *CpuTarget::getDot(DotOperands operands) const {
  std::vector<const DotInstruction *> dots = getDots(operands);
  return dots.empty() ? nullptr : dots.front();
}

const DotInstruction *CpuTarget::getTileDot(DotOperands operands) const {
  for (const DotInstruction &dot : kDotInstructions)
    if (dot.operands == operands && dot.takesTiles() && isOn(*this, dot))
      return &dot;
  return nullptr;
}
