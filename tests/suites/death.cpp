// A death test whose child launches before it dies.
#include <gtest/gtest.h>

#include "gpu.h"

TEST(ChildDeathTest, Aborts) {
  EXPECT_DEATH((launch(2), fputs("last words", stderr), abort()), "last words$");
  launch(3);
}

TEST(ChildDeathTest, Exits) { EXPECT_EXIT((launch(5), fputs("bye", stderr), exit(7)), testing::ExitedWithCode(7), "^bye$"); }
