#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>

#include "sim/input/input.hpp"

// Inputs that are read from memory: s.toml, or else config.txt, and the files that it names.
namespace verbena::sim {

using Files = std::map<std::string, std::string>;

inline Result<Input> load(const Files& files, const std::vector<std::string>& overrides = {}) {
  std::vector<Setting> settings;
  settings.reserve(overrides.size());
  for (const std::string& text : overrides) settings.push_back(parse_setting("--set", text).value());
  const std::string name = files.contains("s.toml") ? "s.toml" : "config.txt";
  return parse_input({name, files.at(name)}, settings, [&](const std::string& path) -> Result<std::string> {
    if (files.contains(path)) return files.at(path);
    return fail("cannot read {}", path);
  });
}

inline Files edited(Files files, const std::string& from, const std::string& to) {
  for (auto& [name, text] : files) {
    for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
  }
  return files;
}

template <typename T>
void expect_fault(const Result<T>& result, const std::string& start) {
  EXPECT_EQ(result ? "no fault" : result.error().message.substr(0, start.size()), start);
}

}  // namespace verbena::sim
