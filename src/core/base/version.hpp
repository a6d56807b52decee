#pragma once

#include <string_view>

namespace verbena {

std::string_view version();

}  // namespace verbena
