// The ways in which programs find the device in sysfs.
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "fixtures.hpp"

namespace verbena::verbs_test {
namespace {

namespace fs = std::filesystem;

class Sysfs : public WithDevice {
 protected:
  static std::string line_of(const std::string& path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
  }

  const std::string folder = context->device->ibdev_path;
  const std::string port = folder + "/ports/1/";
};

TEST_F(Sysfs, IsListedByTheStandardLibrary) {
  const std::vector<fs::path> devices(fs::directory_iterator("/sys/class/infiniband"), {});
  EXPECT_EQ(devices, std::vector<fs::path>{folder});
  const std::vector<fs::path> all(fs::recursive_directory_iterator(folder), {});
  EXPECT_EQ(std::ranges::count(all, fs::path(port + "gid_attrs/types/3")), 1);
  EXPECT_TRUE(fs::is_character_file("/dev/infiniband/uverbs0"));
  EXPECT_FALSE(fs::exists(folder + "/ports/2"));
}

TEST_F(Sysfs, ResolvesPaths) {
  EXPECT_EQ(fs::canonical(folder).filename(), "verbena0");
  EXPECT_EQ(line_of(fs::canonical(port + "../1/link_layer")), "Ethernet");
  EXPECT_EQ(line_of("/sys//class/infiniband/./verbena0//node_type"), "1: CA");
  EXPECT_TRUE(fs::equivalent("/sys/class/infiniband/../net", "/sys/class/net"));
}

TEST_F(Sysfs, IsScannedMatchedAndWalked) {
  dirent** names = nullptr;
  ASSERT_EQ(scandir((folder + "/ports").c_str(), &names, nullptr, alphasort), 3);
  EXPECT_STREQ(names[2]->d_name, "1");
  std::for_each_n(names, 3, free);
  free(names);

  glob_t matches{};
  ASSERT_EQ(glob("/sys/class/infiniband/*/ports/*/state", 0, nullptr, &matches), 0);
  EXPECT_EQ(std::vector<std::string>(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc),
            std::vector{port + "state"});
  globfree(&matches);

  const auto stop_at_rate = [](const char* path, const struct stat*, int, FTW* place) {
    return path + place->base == std::string("rate") ? 7 : 0;
  };
  EXPECT_EQ(nftw(folder.c_str(), stop_at_rate, 4, FTW_PHYS), 7);
}

TEST_F(Sysfs, CannotBeWritten) {
  EXPECT_EQ(open((folder + "/node_desc").c_str(), O_WRONLY), -1);
  EXPECT_EQ(errno, EACCES);
  EXPECT_FALSE(std::ofstream(folder + "/new"));
}

TEST_F(Sysfs, CountsTheTrafficOfThisProcess) {
  const int counters = open((port + "counters").c_str(), O_RDONLY | O_DIRECTORY);
  const auto words_sent = [&] {
    std::array<char, 32> text{};
    const int file = openat(counters, "port_xmit_data", O_RDONLY);
    EXPECT_GT(read(file, text.data(), text.size() - 1), 0);
    close(file);
    return std::stoull(text.data());
  };
  const uint64_t before = words_sent();
  const Pair pair(device, {}, {.rnr_retry = 0});
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_RDMA_WRITE, 40000)), IBV_WC_SUCCESS);
  EXPECT_GE(words_sent() - before, 10000U);
  EXPECT_LT(words_sent() - before, 40000U);
  EXPECT_GE(std::stoull(line_of(port + "counters/port_rcv_packets")), 40U);
  close(counters);

  EXPECT_EQ(line_of(port + "hw_counters/out_of_buffer"), "0");
  EXPECT_EQ(pair.client.run(pair.request(IBV_WR_SEND, 8)), IBV_WC_RNR_RETRY_EXC_ERR);
  EXPECT_NE(line_of(port + "hw_counters/out_of_buffer"), "0");
}

}  // namespace
}  // namespace verbena::verbs_test
