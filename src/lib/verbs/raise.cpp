#include "lib/verbs/raise.hpp"

#include <verbena/common.hpp>

namespace verbena {

Exception::Exception(const std::string& message, std::error_code code)
    : std::runtime_error(message), code_(code) {}

void lib::raise(const Error& error) {
  throw Exception(error.message, {error.code != 0 ? error.code : EIO, std::generic_category()});
}

}  // namespace verbena
