//===- PackingTest.cpp - Groups of weights keep their promises ------------===//

#include "Harness.h"
#include "qops/Packing/SafeGroups.h"

#include <algorithm>
#include <cstring>
#include <random>

using mlir::qops::kSlotInputs;
using mlir::qops::SafeGroups;

constexpr int64_t kWidth = 8, kColumns = 7, kRuns = 3,
                  kRowBytes = kWidth * kSlotInputs;

/// The slots from row `first` on cannot saturate a 16-bit lane together.
static void expectNoSaturation(const SafeGroups &groups, int64_t first,
                               int64_t slots) {
  for (int64_t pair = 0; pair < kRowBytes; pair += 2) {
    int positive = 0, negative = 0;
    for (int64_t row = first; row < first + slots; ++row)
      for (int64_t byte : {pair, pair + 1}) {
        int weight = groups.weights[row * kRowBytes + byte];
        (weight > 0 ? positive : negative) += weight;
      }
    EXPECT(positive <= 128 && negative >= -128);
  }
}

/// `excess` may be empty.
static void checkPanel(const std::vector<int8_t> &data,
                       const std::vector<int8_t> &excess, int64_t runLength,
                       QopsGrouping grouping) {
  int64_t depth = kRuns * runLength;
  SafeGroups groups(grouping);
  groups.append({data.data(), kColumns, depth, kRuns, runLength, runLength,
                 excess.empty() ? nullptr : excess.data()});
  EXPECT(!excess.empty() ||
         groups.starts.back() <=
             qopsGetMaxLines(grouping, kRuns * qopsGetMaxSlots(runLength)));

  // The slots add up to the weights, and none leaves its run.
  std::vector<int> missing(kWidth * depth);
  std::copy(data.begin(), data.end(), missing.begin());
  for (size_t index = 0; index < excess.size(); ++index)
    missing[index] += excess[index];
  std::vector<int32_t> constants(kWidth);
  int64_t row = 0;
  if (grouping.flips)
    std::memcpy(constants.data(), &groups.weights[row++], kRowBytes);
  auto subtractSlot = [&](int64_t slot, const int8_t *mask) {
    EXPECT(groups.inputs[slot] % runLength + kSlotInputs <= runLength);
    for (int64_t byte = 0; byte < kRowBytes; ++byte) {
      int weight = groups.weights[slot * kRowBytes + byte];
      int64_t column = byte / kSlotInputs;
      if (mask && mask[byte] != 0) {
        EXPECT(mask[byte] == -1);
        constants[column] += 255 * weight;
        weight = -weight;
      }
      missing[column * depth + groups.inputs[slot] + byte % kSlotInputs] -=
          weight;
    }
  };
  for (int64_t number = 0; number < qopsCountGroupKinds(grouping); ++number) {
    auto [slots, flipped] = qopsGetGroupKind(grouping, number);
    for (; row < groups.starts[number + 1]; row += slots + flipped) {
      expectNoSaturation(groups, row, slots);
      for (int64_t slot = 0; slot < slots; ++slot)
        subtractSlot(row + slot,
                     slot + flipped < slots
                         ? nullptr
                         : &groups.weights[(row + slot + flipped) * kRowBytes]);
    }
    EXPECT(row == groups.starts[number + 1]);
  }
  EXPECT(std::count(missing.begin(), missing.end(), 0) == kWidth * depth);
  EXPECT(std::count(constants.begin(), constants.end(), 0) == kWidth);
}

void testPacking() {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  auto draw = [&](int64_t count, int least, int most) {
    std::vector<int8_t> weights(count);
    for (int8_t &weight : weights)
      weight = std::uniform_int_distribution<int>(least, most)(random);
    return weights;
  };
  const std::pair<int, int> ranges[] = {{0, 0},      {-20, 20},    {-70, 70},
                                        {-128, 127}, {-128, -128}, {-128, -126},
                                        {127, 127}};
  for (int64_t runLength : {4, 5, 7, 64, 401})
    for (int64_t groupSize : {1, 2, 3})
      for (bool flips : {false, true})
        for (auto [least, most] : ranges) {
          int64_t count = kColumns * kRuns * runLength;
          std::vector<int8_t> data = draw(count, least, most);
          checkPanel(data, {}, runLength, {kWidth, groupSize, flips});
          checkPanel(data, draw(count, least, most), runLength,
                     {kWidth, groupSize, flips});
        }
}
