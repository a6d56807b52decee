// Stands in for libFuzzer in ordinary builds: runs a target on the files named, then on some seeded noise.
#include <fstream>
#include <sstream>
#include <string>

#include "core/base/random.hpp"
#include "input.hpp"

namespace {

constexpr size_t kNoiseRuns = 200;

void replay(const std::string& bytes) {
  verbena::fuzz::Input input(std::as_bytes(std::span(bytes)));
  verbena::fuzz::run(input);
}

}  // namespace

int main(int count, char** words) {
  for (const char* path : std::span(words + 1, count - 1)) {
    std::fprintf(stderr, "%s\n", path);
    const std::ifstream file(path, std::ios::binary);
    verbena::fuzz::require(file.is_open(), "the file can be read");
    std::ostringstream contents;
    contents << file.rdbuf();
    replay(contents.str());
  }
  verbena::Random random(1);
  for (size_t run = 0; run < kNoiseRuns; ++run) {
    std::string noise(5 * run, '\0');
    for (char& byte : noise) byte = static_cast<char>(random.next());
    replay(noise);
  }
}
