//===- Targets.c - Which of a library's targets runs here -----------------===//

#include "Targets.h"

#include "Runtime/Common/Libc.h"
#include "qops/Runtime/TilePermission.h"

#ifdef __x86_64__
static uint32_t readCpuid(uint32_t leaf, uint32_t subleaf, int64_t word) {
  uint32_t words[4];
  __asm__("cpuid"
          : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3])
          : "a"(leaf), "c"(subleaf));
  return words[word];
}

/// XCR0: the registers that the kernel saves. It is 0 if that does not use
/// `xsave`.
static uint32_t readSavedState(void) {
  uint32_t state = 0;
  if (readCpuid(1, 0, 2) >> 27 & 1)
    __asm__ volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

static bool hasFeature(const QopsFeatureDescription *feature) {
  // For a leaf beyond its last, a CPU returns the bits of another leaf.
  return feature->leaf <= readCpuid(0, 0, 0) &&
         feature->subleaf <= readCpuid(feature->leaf, 0, 0) &&
         (readSavedState() & feature->state) == feature->state &&
         readCpuid(feature->leaf, feature->subleaf, feature->word) >>
                 feature->bit &
             1 &&
         (feature->state != kQopsTileState || askForTiles());
}
#else
static bool hasFeature(const QopsFeatureDescription *feature) {
  return getauxval(feature->leaf) >> feature->bit & 1;
}
#endif

static const QopsFeatureDescription *
findMissing(const QopsTargetDescription *target) {
  for (int64_t index = 0; index < target->numFeatures; ++index)
    if (!hasFeature(&target->features[index]))
      return &target->features[index];
  return NULL;
}

const QopsTargetDescription *chooseTarget(const QopsModuleDescription *module,
                                          const char **error) {
  for (int64_t index = 0; index < module->numTargets; ++index) {
    const QopsTargetDescription *target = &module->targets[index];
    const QopsFeatureDescription *missing = findMissing(target);
    if (!missing)
      return target;
    if (index + 1 == module->numTargets)
      *error =
          qopsFormatError("this machine can run no target of the library: it "
                          "lacks %s, which '%s' needs",
                          missing->name, target->name);
  }
  return NULL;
}
