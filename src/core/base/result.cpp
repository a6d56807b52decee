#include "core/base/result.hpp"

namespace verbena {

Failure make_failure(int code, fmt::string_view format, fmt::format_args arguments) {
  return Failure(Error{fmt::vformat(format, arguments), code});
}

}  // namespace verbena
