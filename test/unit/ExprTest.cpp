#include "Analysis/Expr.h"

#include <gtest/gtest.h>

using namespace anytile;

namespace {

struct ExprTest : testing::Test {
  Expr unknown(unsigned bits) {
    return pool.scalar(block.addArgument(IntegerType::get(&context, bits),
                                         UnknownLoc::get(&context)));
  }

  MLIRContext context;
  Block block;
  ExprPool pool;
};

} // namespace

TEST_F(ExprTest, EqualFormulasAreOneObject) {
  Expr x = unknown(32);
  EXPECT_EQ(x * 4 + 1, x * 4 + 1);
  EXPECT_EQ(x * 1 + 0, x);
  EXPECT_TRUE((x - x).is(0));
}

TEST_F(ExprTest, ProvesWhatIntervalsShow) {
  Expr byte = unknown(8), word = unknown(32);
  EXPECT_TRUE(fits(byte * 1000, 32).is(1));
  EXPECT_TRUE(less(word % 10, 10).is(1));
  EXPECT_FALSE(fits(word + 1, 32).constant());
  EXPECT_FALSE(atLeast(word % 10, 0).constant());
}

TEST_F(ExprTest, ClaimsNothingOfAProductThatMayWrap) {
  Expr positive = max(unknown(64), 1);
  EXPECT_FALSE(atLeast(positive * 2, 0).constant());
}

TEST_F(ExprTest, TruncatesAndNeverDividesByZero) {
  EXPECT_TRUE((pool.constant(-7) / 2).is(-3));
  EXPECT_TRUE((pool.constant(-7) % 4).is(-3));
  EXPECT_TRUE((pool.constant(7) / 0).is(7));
  EXPECT_TRUE(pool.narrow(pool.constant(200), 8).is(-56));
}
