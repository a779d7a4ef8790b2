// Random layouts, against tables of every input.

#include "Layout/LinearLayout.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

using namespace anytile;
using Point = LinearLayout::Point;
using Names = std::array<const char *, 2>;

namespace {

struct LinearLayoutTest : testing::Test {
  uint32_t size() { return 1U << random() % 4; }

  LinearLayout make(Names from, Point sizes, Names to, Point toSizes) {
    LinearLayout::Inputs inputs = {{from[0]}, {from[1]}};
    for (size_t input : {0, 1})
      for (uint32_t bit = 1; bit < sizes[input]; bit *= 2)
        inputs[input].bases.push_back(
            {static_cast<uint32_t>(random() % toSizes[0]),
             static_cast<uint32_t>(random() % toSizes[1])});
    return {inputs, {{to[0], toSizes[0]}, {to[1], toSizes[1]}}};
  }

  static Point at(const LinearLayout &layout, const Point &point) {
    return layout.apply({{layout.getInputs()[0].name, point[0]},
                         {layout.getInputs()[1].name, point[1]}});
  }

  static std::vector<Point> domain(const LinearLayout &layout) {
    std::vector<Point> points;
    for (uint32_t x = 0; x < layout.getInputs()[0].size(); ++x)
      for (uint32_t y = 0; y < layout.getInputs()[1].size(); ++y)
        points.push_back({x, y});
    return points;
  }

  static std::set<Point> image(const LinearLayout &layout) {
    std::set<Point> points;
    for (const Point &point : domain(layout))
      points.insert(at(layout, point));
    return points;
  }

  static constexpr int kTrials = 500;
  // NOLINTNEXTLINE(bugprone-random-generator-seed)
  std::mt19937 random{std::mt19937::default_seed};
};

} // namespace

TEST_F(LinearLayoutTest, AppliesTheXorOfItsBases) {
  LinearLayout swizzle({{"t", {{1, 1}, {2, 2}}}, {"w", {{0, 1}, {0, 2}}}},
                       {{"y", 4}, {"x", 4}});
  for (const Point &point : domain(swizzle))
    EXPECT_EQ(at(swizzle, point), (Point{point[0], point[0] ^ point[1]}));
  EXPECT_EQ(swizzle.str(),
            "t: (1,1) (2,2)\nw: (0,1) (0,2)\nonto y of 4, x of 4");
}

TEST_F(LinearLayoutTest, KnowsWhetherItIsInjectiveAndSurjective) {
  for (int trial = 0; trial < kTrials; ++trial) {
    Point sizes = {size(), size()};
    LinearLayout layout = make({"a", "b"}, {size(), size()}, {"y", "x"}, sizes);
    EXPECT_EQ(layout.isInjective(),
              image(layout).size() == domain(layout).size());
    EXPECT_EQ(layout.isSurjective(),
              image(layout).size() == sizes[0] * sizes[1]);
  }
}

TEST_F(LinearLayoutTest, AProductPutsTheOuterLayoutInTheHighBits) {
  for (int trial = 0; trial < kTrials; ++trial) {
    Point in = {size(), size()}, out = {size(), size()};
    LinearLayout inner = make({"a", "b"}, in, {"y", "x"}, out),
                 outer = make({"b", "a"}, {size(), size()}, {"x", "z"},
                              {size(), size()});
    LinearLayout product = inner * outer;
    for (const Point &point : domain(product)) {
      Point low = at(inner, {point[0] % in[0], point[1] % in[1]}),
            high = at(outer, {point[1] / in[1], point[0] / in[0]});
      ASSERT_EQ(at(product, point),
                (Point{low[0], low[1] + high[0] * out[1], high[1]}));
    }
  }
}

TEST_F(LinearLayoutTest, ComposesByName) {
  for (int trial = 0; trial < kTrials; ++trial) {
    Point middle = {size(), size()};
    LinearLayout first = make({"a", "b"}, {size(), size()}, {"p", "q"}, middle),
                 second = make({"q", "p"}, {middle[1], middle[0]}, {"y", "x"},
                               {size(), size()});
    std::optional<LinearLayout> both = first.compose(second);
    ASSERT_TRUE(both);
    for (const Point &point : domain(first))
      ASSERT_EQ(at(*both, point),
                at(second, {at(first, point)[1], at(first, point)[0]}));
  }
  EXPECT_FALSE(LinearLayout::identity(4, "a", "p")
                   .compose(LinearLayout::identity(2, "p", "y")));
}

TEST_F(LinearLayoutTest, InvertsExactlyWhenTheImageIsReached) {
  int inverted = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    LinearLayout first = make({"a", "b"}, {size(), size()}, {"y", "x"},
                              {size(), size()}),
                 second = make({"p", "q"}, {size(), size()}, {"y", "x"},
                               {size(), size()});
    std::optional<LinearLayout> between = first.invertAndCompose(second);
    ASSERT_EQ(between.has_value(),
              std::ranges::includes(image(second), image(first)));
    inverted += between.has_value();
    for (const Point &point : between ? domain(first) : std::vector<Point>())
      ASSERT_EQ(at(second, at(*between, point)), at(first, point));
  }
  EXPECT_GT(inverted, kTrials / 10);
}
