#include "sim/input/size_file.hpp"

#include "files.hpp"

namespace verbena::sim {
namespace {

/// The points, then any warning or fault.
std::string sizes_in(const std::string& text, std::optional<uint64_t> unit = 1) {
  Warnings warnings;
  const auto points = parse_flow_sizes({"f", text}, unit, warnings);
  if (!points) return points.error().message;
  std::string shown;
  for (const SizePoint& point : *points) shown += fmt::format("{}:{} ", point.bytes, point.share);
  return shown + join(warnings, " ");
}

TEST(FlowSizes, AreReadAsPeopleExportThem) {
  for (const char* text :
       {"0 0\n100 25\n2000 100\n", "size,cdf\n0,0\n100,0.25\n2000,1", "0 0%\n100 25 %\n2 KB 100%",
        R"("bytes","share")"
        "\n"
        R"("0","0")"
        "\n"
        R"("100","0,25")"
        "\n"
        R"("2000","1")",
        "Web search, 2010\n\nsize(B) cdf(0-100)\n0 0\n100.4 25\n2e3 100\n",
        "0;0;;\n100;0,25;checked twice;\n2000;1;3rd\n;;;", "0 1 0\n100 1 0.25\n2000 1 1.000000\n  \n",
        "0 1 0\n100 2 0.25\n2000 3 1\n", "size,pdf,cdf\n0,0,0\n100,0.25,0.25\n2000,0.75,1\n",
        ",size,cdf\n0,0,0\n1,100,0.25\n2,2000,1\n", "cdf\tsize\n0\t0\n0.25\t100\n1\t2000\n",
        "3\n0 0\n100 25\n2000 100\n"}) {
    EXPECT_EQ(sizes_in(text), "0:0 100:0.25 2000:1 ") << text;
  }
}

TEST(FlowSizes, AStatedMeanTellsStepsFromSlopes) {
  EXPECT_EQ(sizes_in("3000.0\n1000 0.5\n9000 1\n"), "1000:0.5 9000:1 ");
  EXPECT_EQ(sizes_in("5000.0\n1000 0.5\n9000 1\n"), "1000:0.5 9000:0.5 9000:1 ");
  EXPECT_EQ(sizes_in("900\n1000 0.5\n9000 1\n"),
            "1000:0.5 9000:1 f:1: this line gives a mean of 900 bytes, but the rows give 3000");
}

TEST(FlowSizes, MayCountPackets) {
  EXPECT_EQ(sizes_in("6 1 0\n20 1 1\n", 1460), "8760:0 29200:1 ");
  EXPECT_TRUE(sizes_in("6 1 0\n20 1 1\n", std::nullopt).ends_with("size_unit = 1 or 1460"));
}

TEST(FlowSizes, FaultsHaveAPlaceAndACause) {
  const std::pair<const char*, const char*> faults[] = {
      {"0 0\n100 25\n200 97\n\n", "f:3: the last share is 97"},
      {"100 25\n50 100\n", "f:2: '50 100' is below the row before"},
      {"0 0\n10 000 100\n", "f:2: '10 000 100' has 3 numbers, and needs 2"},
      {"0 0\n10,000 100\n", "f:2: the comma in '10,000' could mark"},
      {"0;0\n12.000;1\n", "f:2: the point in '12.000' could mark"},
      {"size,cdf\n0,\n5,1\n", "f:2: '0,' has 1 numbers"},
      {"0 0\n-5 100\n", "f:2: '-5' is neither a size nor a share"},
      {"size share\n", "f:1: there are no rows"}};
  for (const auto& [text, start] : faults) EXPECT_TRUE(sizes_in(text).starts_with(start)) << sizes_in(text);
}

}  // namespace
}  // namespace verbena::sim
