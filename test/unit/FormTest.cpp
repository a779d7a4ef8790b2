#include "Analysis/Form.h"

#include <gtest/gtest.h>

using namespace anytile;

static Form ramp(ExprPool &pool, int64_t first, int64_t step) {
  Form form = Form::uniform(pool.constant(first), 1);
  form.strides[0] = pool.constant(step);
  return form;
}

TEST(Form, IsExactOnlyWhileNoElementOverflows) {
  ExprPool pool;
  Form form = ramp(pool, INT32_MAX - 3, 1);
  EXPECT_TRUE(form.exact({4}, 32).guard.is(1));
  EXPECT_TRUE(form.exact({5}, 32).guard.is(0));
  EXPECT_TRUE(ramp(pool, 2, -1).exact({3}, 32, /*natural=*/true).guard.is(1));
  EXPECT_TRUE(ramp(pool, 2, -1).exact({4}, 32, /*natural=*/true).guard.is(0));
}

TEST(Form, BoundsAWrappedTermByItsModulus) {
  ExprPool pool;
  Expr one = pool.constant(1);
  Form form = ramp(pool, 100, 0);
  form.wrapped.push_back(
      {0, pool.constant(3), one, one, pool.constant(5), pool.constant(-4)});
  Bounds bounds = form.bounds({8});
  EXPECT_TRUE(bounds.lowest.is(84));
  EXPECT_TRUE(bounds.highest.is(100));
}

TEST(MaskForm, HoldsExactlyTheNegativeElements) {
  ExprPool pool;
  for (int64_t first = -30; first <= 30; ++first)
    for (int64_t step = -4; step <= 4; ++step) {
      MaskForm mask = MaskForm::negative(ramp(pool, first, step), {7});
      ASSERT_TRUE(mask.guard.is(1));
      for (int64_t element = 0; element < 7; ++element)
        EXPECT_EQ(mask.lower[0].constant() <= element &&
                      element < mask.upper[0].constant(),
                  first + step * element < 0);
    }
}
