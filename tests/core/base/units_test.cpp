#include "core/base/units.hpp"

#include <gtest/gtest.h>

namespace verbena {
namespace {

TEST(Units, TimesReadInEverySpelling) {
  for (const char* text : {"1us", "1 us", "1000ns", "0.001ms", "1\u00b5s", "1\u03bcs", "1US", " 1e-6s "}) {
    EXPECT_EQ(parse_duration(text).value(), Duration(1000)) << text;
  }
  for (const char* text : {"", "5", "-1us", "us", "1 parsec", "1e30s", "nans", "1,5ms"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Units, RatesTellBitsFromBytes) {
  for (const char* text : {"8Gbps", "8Gb/s", "8 Gbit/s", "8G", "8000Mbps", "8gbps", "8GBPS", "1GB/s"}) {
    EXPECT_EQ(parse_rate(text).value(), gbps(8)) << text;
  }
  for (const char* text : {"100", "0Gbps", "Gbps", "1Xbps"}) EXPECT_FALSE(parse_rate(text)) << text;
}

TEST(Units, SizesTellThousandsFromPowersOfTwo) {
  EXPECT_EQ(parse_size("16KB").value(), 16000U);
  EXPECT_EQ(parse_size("16KiB").value(), 16384U);
  EXPECT_EQ(parse_size("1e6").value(), 1000000U);
  EXPECT_FALSE(parse_size("1.5"));
}

TEST(Units, SharesAndCountsStayInRange) {
  EXPECT_EQ(parse_fraction("1%").value(), 0.01);
  EXPECT_EQ(parse_fraction("0.25").value(), 0.25);
  EXPECT_FALSE(parse_fraction("101%"));
  EXPECT_FALSE(parse_fraction("2"));
  EXPECT_EQ(parse_count("7", 1, 7).value(), 7U);
  EXPECT_EQ(parse_count("8", 1, 7).error().message, "'8' is not a whole number from 1 to 7");
}

TEST(Units, ANumberHasNoUnit) {
  EXPECT_EQ(parse_number(" +1.5e3\t").value(), 1500);
  for (const char* text : {"", "1us", "-1", "inf", "1 2"}) EXPECT_FALSE(parse_number(text)) << text;
}

TEST(Units, FormattedValuesReadBack) {
  EXPECT_EQ(parse_duration(format_duration(Duration(1500))).value(), Duration(1500));
  EXPECT_EQ(format_rate(gbps(100)), "100Gbps");
  EXPECT_EQ(format_size(2800), "2.8KB");
}

}  // namespace
}  // namespace verbena
