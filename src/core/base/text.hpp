#pragma once

#include <string>
#include <string_view>

namespace verbena {

/// Without white space at either end, or a no-break space at the start.
std::string_view trim(std::string_view text);
/// Only ASCII letters change, whatever the locale.
std::string lowered(std::string_view text);

}  // namespace verbena
