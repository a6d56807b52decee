#include "core/base/version.hpp"

namespace verbena {

std::string_view version() { return VERBENA_VERSION; }

}  // namespace verbena
