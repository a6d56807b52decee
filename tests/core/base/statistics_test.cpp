#include "core/base/statistics.hpp"

#include <gtest/gtest.h>

namespace verbena {
namespace {

TEST(Statistics, JainIndex) {
  EXPECT_DOUBLE_EQ(jain_index(std::vector{5.0, 5.0, 5.0}), 1);
  EXPECT_DOUBLE_EQ(jain_index(std::vector{1.0, 3.0}), 0.8);
  EXPECT_DOUBLE_EQ(jain_index(std::vector{0.0, 0.0}), 0);
}

TEST(Statistics, PercentilesOfMergedHistograms) {
  Histogram low;
  Histogram high;
  EXPECT_EQ(low.percentile_us(0.5), 0);
  for (int count = 1; count <= 1000; ++count)
    (count <= 300 ? low : high).add(std::chrono::microseconds(count));
  low.add(high);
  EXPECT_NEAR(low.percentile_us(0.5), 500, 2);
  EXPECT_NEAR(low.percentile_us(0.99), 990, 4);
}

}  // namespace
}  // namespace verbena
