#include "Checking/Clock.h"

#include <gtest/gtest.h>
#include <random>
#include <set>

using anytile::checking::Clock;

TEST(Clock, JoinsAsASetDoes) {
  constexpr uint32_t kReleases = 60;
  std::vector<std::pair<Clock, std::set<uint32_t>>> clocks(1);
  for (uint32_t release = 1; release < kReleases; ++release)
    clocks.push_back({Clock(release), {release}});
  std::mt19937 random(0); // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 500; ++round) {
    auto [clock, members] = clocks[random() % clocks.size()];
    const auto &[other, more] = clocks[random() % clocks.size()];
    clock = clock.joined(other);
    members.insert(more.begin(), more.end());
    for (uint32_t release = 0; release <= kReleases; ++release)
      ASSERT_EQ(clock.contains(release), members.contains(release));
    clocks.emplace_back(clock, members);
  }
}

TEST(Clock, StaysSharedWhenNothingIsAdded) {
  Clock both = Clock(1).joined(Clock(2));
  EXPECT_TRUE(both.joined(Clock(2)).isSameAs(both));
  EXPECT_TRUE(Clock(1).joined(both).isSameAs(both));
  EXPECT_FALSE(both.joined(Clock(4)).isSameAs(both));
}
