// Every kind of GoogleTest test. Each launches a number of kernels that its name gives away.
// The variables EXTRA_COPY, SLOWER, LEAK, CRASH and FAIL each plant one flaw.
#include <gtest/gtest.h>

#include <thread>

#include "gpu.h"

struct Global : testing::Environment {
  void SetUp() override { launch(11); }
  void TearDown() override { launch(12), synchronize(); }
};
static auto* global = testing::AddGlobalTestEnvironment(new Global);

TEST(Plain, None) {}
TEST(Plain, One) { launch(1), upload(4096), getenv("EXTRA_COPY") ? upload(64) : void(); }
TEST(Plain, TwoOnAThread) { std::thread([] { launch(2); }).join(); }
// These are still on the GPU while the next tests run.
TEST(Plain, ThreeSlow) { launch(3, getenv("SLOWER") ? 2'400'000 : 2'000'000); }
TEST(Plain, FourIfAllIsWell) {
  launch(1);
  if (getenv("CRASH")) exit(atoi(getenv("CRASH")) ?: (abort(), 0));
  ASSERT_EQ(getenv("FAIL"), nullptr);
  launch(3), synchronize();
}
TEST(Plain, Skipped) { GTEST_SKIP(); }
TEST(Plain, DISABLED_Never) { launch(99); }

struct Fixture : testing::Test {
  static void SetUpTestSuite() { launch(13); }
  static void TearDownTestSuite() { launch(14); }
  void SetUp() override { launch(2); }
  void TearDown() override { launch(2); }
};
TEST_F(Fixture, Five) {
  launch(1);
  if (getenv("LEAK")) ALLOCATE(4096);  // line: leak
}
TEST_F(Fixture, FourAndSkipped) { GTEST_SKIP() << "Failed to find a second GPU"; }

template <class T> struct Typed : testing::Test {};
using Types = testing::Types<char, double>;
TYPED_TEST_SUITE(Typed, Types);
TYPED_TEST(Typed, Size) { launch(sizeof(TypeParam)); }

struct Brief : testing::TestWithParam<int> {};
TEST_P(Brief, ModuloSeven) { launch(GetParam() % 7); }
INSTANTIATE_TEST_SUITE_P(Many, Brief, testing::Range(0, 1000));
