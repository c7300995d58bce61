//===- PackingTest.cpp - Groups of weights keep their promises ------------===//

#include "Harness.h"
#include "qops/Packing/SafeGroups.h"

#include <algorithm>
#include <random>

using mlir::qops::kSlotInputs;
using mlir::qops::SafeGroups;

constexpr int64_t kWidth = 8, kColumns = 7, kRuns = 3;

/// No group of a panel can saturate a 16-bit lane.
static void expectNoSaturation(const SafeGroups &groups) {
  int64_t slotBytes = kWidth * kSlotInputs;
  for (int64_t part = 0; part < groups.groupSize; ++part) {
    int64_t size = groups.groupSize - part, end = groups.starts[part + 1];
    EXPECT((end - groups.starts[part]) % size == 0);
    for (int64_t first = groups.starts[part]; first < end; first += size)
      for (int64_t pair = 0; pair < slotBytes; pair += 2) {
        int positive = 0, negative = 0;
        for (int64_t slot = first; slot < first + size; ++slot)
          for (int64_t byte : {pair, pair + 1}) {
            int weight = groups.weights[slot * slotBytes + byte];
            (weight > 0 ? positive : negative) += weight;
          }
        EXPECT(positive <= 128 && negative >= -128);
      }
  }
}

/// `excess` may be empty.
static void checkPanel(const std::vector<int8_t> &data,
                       const std::vector<int8_t> &excess, int64_t runLength,
                       int64_t groupSize) {
  int64_t depth = kRuns * runLength;
  SafeGroups groups(kWidth, groupSize);
  groups.append({data.data(), kColumns, depth, kRuns, runLength, runLength,
                 excess.empty() ? nullptr : excess.data()});
  int64_t slots = groups.starts.back();
  EXPECT(!excess.empty() ||
         slots <= kRuns * mlir::qops::getMaxSlots(runLength));
  expectNoSaturation(groups);

  // The slots add up to the weights, and none leaves its run.
  std::vector<int> missing(kWidth * depth);
  std::copy(data.begin(), data.end(), missing.begin());
  for (size_t index = 0; index < excess.size(); ++index)
    missing[index] += excess[index];
  const int8_t *weight = groups.weights.data();
  for (int64_t first : groups.inputs) {
    EXPECT(first % runLength + kSlotInputs <= runLength);
    for (int64_t column = 0; column < kWidth; ++column)
      for (int64_t input = 0; input < kSlotInputs; ++input)
        missing[column * depth + first + input] -= *weight++;
  }
  EXPECT(std::count(missing.begin(), missing.end(), 0) == kWidth * depth);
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
                                        {-128, 127}, {-128, -128}, {127, 127}};
  for (int64_t runLength : {4, 5, 7, 64, 401})
    for (int64_t groupSize : {1, 2, 4})
      for (auto [least, most] : ranges) {
        int64_t count = kColumns * kRuns * runLength;
        std::vector<int8_t> data = draw(count, least, most);
        checkPanel(data, {}, runLength, groupSize);
        checkPanel(data, draw(count, least, most), runLength, groupSize);
      }
}
