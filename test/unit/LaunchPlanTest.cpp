#include "Launch/LaunchPlan.h"

#include <gtest/gtest.h>

namespace anytile::launch {
namespace {

constexpr Grid kOneProgram = {1, 1, 1};

std::vector<Argument> integers(std::initializer_list<int64_t> values) {
  std::vector<Argument> arguments;
  for (int64_t value : values)
    arguments.push_back({value});
  return arguments;
}

Conditions conditionsOf(llvm::StringRef json) {
  return llvm::cantFail(Conditions::parse(json));
}

bool isRefused(llvm::StringRef json) {
  return llvm::errorToBool(Conditions::parse(json).takeError());
}

/// Halves at `base + row * pitch`, where the arguments are `base` and `pitch`.
LaunchPlan planOfRows(llvm::StringRef bounds = "[]") {
  return llvm::cantFail(LaunchPlan::parse(
      (R"({"accesses": [[2, [[1, [0]], [2, [1]]]]], "bounds": )" + bounds + "}")
          .str(),
      /*maxSets=*/2));
}

/// Each program reads 64 rows of 32 halves, and there are argument 2 of them.
constexpr llvm::StringLiteral kRowsByTma = R"({"host": {
    "steps": [["id", 0, 0, 0], ["constant", 64, 0, 0], ["mul", 0, 1, 0],
              ["fit", 2, 32, 0], ["argument", 2, 0, 0], ["less", 3, 4, 0],
              ["argument", 1, 0, 0], ["constant", 2, 0, 0], ["mul", 6, 7, 0],
              ["constant", 32, 0, 0]],
    "requirements": [[5, "a program starts past the end"]],
    "descriptors": [
        {"argument": 0, "offset": 1, "extents": [4, 9], "strides": [8, 7]}]}})";

/// Whether `op`, of [0, programs - 1] + `low` and of `right`, is proved to stay
/// from `least` to `most`.
bool isProvedWithin(llvm::StringRef op, int64_t low, int64_t programs,
                    int64_t right, int64_t least, int64_t most) {
  Conditions conditions = conditionsOf((R"({"host": {
      "steps": [["id", 0, 0, 0], ["argument", 0, 0, 0], ["add", 0, 1, 0],
                ["argument", 1, 0, 0], [")" +
                                        op + R"(", 2, 3, 0],
                ["argument", 2, 0, 0], ["less", 5, 4, 0],
                ["argument", 3, 0, 0], ["less", 4, 7, 0]],
      "requirements": [[6, "low"], [8, "high"]]}})")
                                           .str());
  Tensors tensors;
  return conditions.host
      .run({programs, 1, 1}, integers({low, right, least - 1, most + 1}),
           tensors)
      .empty();
}

} // namespace

TEST(Divisors, AreTheLeastThatGiveTheWidestAccess) {
  LaunchPlan plan = planOfRows();
  auto divisors = [&](int64_t base, int64_t pitch) {
    return plan.choose(kOneProgram, integers({base, pitch}))
        .assumptions.divisors;
  };
  EXPECT_EQ(divisors(256, 72), (Facts{{0, 16}, {1, 8}}));
  EXPECT_EQ(divisors(256, 0), (Facts{{0, 16}, {1, 8}}));
  EXPECT_EQ(divisors(256, -68), (Facts{{0, 8}, {1, 4}}));
  EXPECT_EQ(divisors(260, 72), (Facts{{0, 4}, {1, 2}}));
  EXPECT_EQ(divisors(256, 67), Facts());
  EXPECT_EQ(divisors(258, 72), Facts());
}

TEST(Lengths, AreAssumedUpToACap) {
  LengthChooser chooser({{1, 48}}, /*maxSets=*/2);
  auto values = [&](int64_t length) {
    return chooser.choose(kOneProgram, integers({0, length}));
  };
  for (int64_t useless : {49, 0, -3})
    EXPECT_EQ(values(useless), Facts());
  EXPECT_EQ(values(40), (Facts{{1, 40}}));
  EXPECT_EQ(values(48), (Facts{{1, 48}}));
  EXPECT_EQ(values(24), Facts());
  EXPECT_EQ(values(40), (Facts{{1, 40}}));
}

TEST(Lengths, AreNotWorthASmallLaunch) {
  LengthChooser chooser({{0, 16}, {1, 512}}, 8, /*leastElements=*/1024);
  std::vector<Argument> arguments = integers({10, 300});
  EXPECT_EQ(chooser.choose({1, 1, 1}, arguments), Facts());
  EXPECT_EQ(chooser.choose({1, 1, 2}, arguments), (Facts{{1, 300}}));
  EXPECT_EQ(chooser.choose({1 << 30, 1 << 30, 1 << 30}, arguments),
            (Facts{{0, 10}, {1, 300}}));
}

TEST(Intervals, HoldEveryValueAndAreTight) {
  using Apply = int64_t (*)(int64_t, int64_t);
  const std::map<llvm::StringRef, Apply> ops = {
      {"add", [](int64_t x, int64_t y) { return x + y; }},
      {"sub", [](int64_t x, int64_t y) { return x - y; }},
      {"mul", [](int64_t x, int64_t y) { return x * y; }},
      {"div", [](int64_t x, int64_t y) { return x / y; }},
      {"rem", [](int64_t x, int64_t y) { return x % y; }},
      {"min", [](int64_t x, int64_t y) { return std::min(x, y); }},
      {"max", [](int64_t x, int64_t y) { return std::max(x, y); }},
      {"less", [](int64_t x, int64_t y) -> int64_t { return x < y; }},
      {"equal", [](int64_t x, int64_t y) -> int64_t { return x == y; }}};
  for (auto [op, apply] : ops)
    for (int64_t low = -9; low <= 9; ++low)
      for (int64_t programs : {1, 2, 7})
        for (int64_t right : {-2, 0, 1, 4}) {
          SCOPED_TRACE(testing::Message() << op.str() << " " << low << " "
                                          << programs << " " << right);
          auto isProved = [&, op = op](int64_t least, int64_t most) {
            return isProvedWithin(op, low, programs, right, least, most);
          };
          if ((op == "div" || op == "rem") && right < 1) {
            EXPECT_FALSE(isProved(-100, 100));
            continue;
          }
          std::set<int64_t> values;
          for (int64_t id = 0; id < programs; ++id)
            values.insert(apply(low + id, right));
          int64_t least = *values.begin(), most = *values.rbegin();
          EXPECT_TRUE(isProved(least, most));
          EXPECT_FALSE(isProved(least + 1, most));
          EXPECT_FALSE(isProved(least, most - 1));
        }
}

TEST(Intervals, CountTheRoundsOfALoop) {
  EXPECT_TRUE(isProvedWithin("rounds", 96, 1, 32, 0, 2));
  EXPECT_FALSE(isProvedWithin("rounds", 97, 1, 32, 0, 2));
  EXPECT_TRUE(isProvedWithin("rounds", -5, 1, 32, 0, 0));
  EXPECT_FALSE(isProvedWithin("rounds", 96, 1, 0, -100, 100));
}

TEST(Intervals, ProveNothingPastAnOverflow) {
  // Wrapped to 64 bits, each of these would be 0 or -2.
  EXPECT_FALSE(isProvedWithin("mul", 1LL << 32, 1, 1LL << 32, -9, 9));
  EXPECT_FALSE(isProvedWithin("add", INT64_MAX, 1, INT64_MAX, -9, 9));
  EXPECT_FALSE(isProvedWithin("sub", INT64_MAX, 1, -INT64_MAX, -9, 9));
}

TEST(Intervals, DescribeATensorOrSayWhyNot) {
  IntervalProgram host = conditionsOf(kRowsByTma).host;
  Tensors tensors;
  auto run = [&](int64_t programs, int64_t base, int64_t rows) {
    return host.run({programs, 1, 1}, integers({base, 40, rows}), tensors);
  };
  EXPECT_EQ(run(3, 4096, 128), "a program starts past the end");
  EXPECT_EQ(run(1 << 30, 4096, 128), "its index arithmetic may overflow");
  EXPECT_EQ(run(3, 0, 129),
            "a pointer is null, or a descriptor changes what it loads");
  EXPECT_TRUE(tensors.empty());
  EXPECT_EQ(run(3, 4096, 129), "");
  EXPECT_EQ(tensors, (Tensors{{4096 + 64, {129, 32}, {40, 1}}}));
}

TEST(Intervals, AMalformedProgramIsAnError) {
  EXPECT_TRUE(isRefused("{"));
  EXPECT_TRUE(isRefused(R"({"host": {"steps": [["pow", 0, 0, 0]]}})"));
  EXPECT_TRUE(isRefused(R"({"host": {"steps": [["add", 0, 0, 0]]}})"));
  EXPECT_TRUE(isRefused(R"({"host": {"steps": [["id", 3, 0, 0]]}})"));
  EXPECT_TRUE(isRefused(R"({"host": {"steps": [["any", 65, 0, 0]]}})"));
  EXPECT_TRUE(isRefused(R"({"host": {"requirements": [[0, "no step"]]}})"));
}

TEST(LaunchPlan, APersistentGridHasNoIdleBlock) {
  EXPECT_EQ(persistentGrid({5, 3, 2}, 132), (Grid{30, 1, 1}));
  EXPECT_EQ(persistentGrid({1 << 30, 1 << 30, 64}, 132), (Grid{132, 1, 1}));
  EXPECT_EQ(persistentGrid({5, 0, 2}, 132), (Grid{0, 1, 1}));
  EXPECT_EQ(persistentGrid({-5, -3, 1}, 132), (Grid{0, 1, 1}));
}

TEST(LaunchPlan, AMergedGridCoversEveryProgram) {
  EXPECT_EQ(mergedGrid({8, 3, 2}, {4, 1, 1}), (Grid{2, 3, 2}));
  EXPECT_EQ(mergedGrid({8, 9, 1}, {1, 4, 1}), (Grid{8, 3, 1}));
  EXPECT_EQ(mergedGrid({1, 1, INT64_MAX}, {1, 1, 2}),
            (Grid{1, 1, int64_t{1} << 62}));
  // Triton's launcher deals with these as it would without merging.
  EXPECT_EQ(mergedGrid({0, -5, 1}, {4, 4, 1}), (Grid{0, -5, 1}));
}

TEST(LaunchPlan, AsksForConditionsAndThenForAVariant) {
  LaunchPlan plan = planOfRows();
  auto choose = [&](int64_t rows) {
    return plan.choose({2, 1, 1}, integers({4096, 72, rows}));
  };
  Choice first = choose(100);
  EXPECT_FALSE(first.isAccepted);
  EXPECT_EQ(plan.getWatched().vec(), (std::vector<unsigned>{0, 1}));

  plan.setConditions(first.assumptions, conditionsOf(kRowsByTma));
  EXPECT_EQ(plan.getWatched().vec(), (std::vector<unsigned>{0, 1, 2}));
  EXPECT_TRUE(choose(100).isAccepted);
  EXPECT_EQ(choose(100).variant, std::nullopt);

  plan.setVariant(first.assumptions, conditionsOf(kRowsByTma), 7);
  plan.setConditions(first.assumptions, {}); // As a slower thread would.
  Choice unseen = choose(77);
  EXPECT_EQ(unseen.variant, 7U);
  EXPECT_EQ(unseen.tensors[0].extents[0], 77);
}

TEST(LaunchPlan, ARefusalLeadsToAnotherEntry) {
  LaunchPlan plan = planOfRows();
  auto choose = [&] {
    return plan.choose({2, 1, 1}, integers({4096, 72, 64}));
  };
  plan.setVariant(choose().assumptions, conditionsOf(kRowsByTma), 0);
  Assumptions refused = choose().assumptions;
  EXPECT_EQ(refused.toJson(),
            R"({"bounded_floats":true,"divisors":[[0,16],[1,8]],)"
            R"("refusals":["a program starts past the end"],"values":[]})");
  plan.setVariant(refused, {}, 1);
  EXPECT_EQ(choose().variant, 1U);
  EXPECT_TRUE(choose().tensors.empty());
}

TEST(LaunchPlan, ALargeFloatLeadsToAnotherEntry) {
  LaunchPlan plan = planOfRows("[[1, 96]]");
  auto choose = [&](double scale) {
    return plan.choose(kOneProgram, {{4096}, {72}, {0, scale}});
  };
  Assumptions bounded = choose(0.5).assumptions;
  EXPECT_EQ(bounded.values, (Facts{{1, 72}}));
  plan.setVariant(bounded, conditionsOf(R"({"bounded_floats": [2]})"), 0);
  EXPECT_EQ(choose(-1e8).variant, 0U);
  for (double scale : {-1e9, HUGE_VAL, std::nan("")}) {
    EXPECT_FALSE(choose(scale).isAccepted);
    EXPECT_FALSE(choose(scale).assumptions.boundedFloats);
  }
}
} // namespace anytile::launch
