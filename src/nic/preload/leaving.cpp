// The calls that end or replace a process and run no exit handlers. Acknowledgements that wait for the
// program's next call must leave first.
#include <unistd.h>

#include <cstdarg>
#include <cstdlib>

#include "nic/preload/next.hpp"
#include "nic/runtime/runtime.hpp"

#define VERBENA_FLUSH_BEFORE(result, name, parameters, arguments) \
  VERBENA_INTERPOSE(result, name, parameters) {                   \
    verbena::nic::runtime::Runtime::flush_before_leaving();       \
    return next_##name arguments;                                 \
  }

VERBENA_FLUSH_BEFORE(void, _exit, (int status), (status))
VERBENA_FLUSH_BEFORE(void, _Exit, (int status), (status))
VERBENA_FLUSH_BEFORE(void, quick_exit, (int status), (status))
VERBENA_FLUSH_BEFORE(int, execv, (const char* path, char* const* words), (path, words))
VERBENA_FLUSH_BEFORE(int, execvp, (const char* file, char* const* words), (file, words))
VERBENA_FLUSH_BEFORE(int, execve, (const char* path, char* const* words, char* const* names),
                     (path, words, names))
VERBENA_FLUSH_BEFORE(int, execvpe, (const char* file, char* const* words, char* const* names),
                     (file, words, names))
VERBENA_FLUSH_BEFORE(int, fexecve, (int file, char* const* words, char* const* names), (file, words, names))
VERBENA_FLUSH_BEFORE(int, execveat,
                     (int folder, const char* path, char* const* words, char* const* names, int flags),
                     (folder, path, words, names, flags))

namespace {

/// Gives `call` the words of an execl, on the stack: after vfork nothing may be allocated.
template <typename Call>
int with_words(const char* first, va_list* rest, Call call) {
  va_list counting;
  va_copy(counting, *rest);
  size_t count = 1;
  for (const char* word = first; word != nullptr; ++count) word = va_arg(counting, const char*);
  va_end(counting);
  auto** words = static_cast<char**>(alloca(count * sizeof(char*)));
  words[0] = const_cast<char*>(first);
  for (size_t i = 1; i < count; ++i) words[i] = va_arg(*rest, char*);
  return call(words);
}

}  // namespace

#define VERBENA_LIST_EXEC(name, call)                                                                     \
  extern "C" [[gnu::visibility("default")]] int name(const char* path, const char* first, ...) noexcept { \
    va_list rest;                                                                                         \
    va_start(rest, first);                                                                                \
    const int result = with_words(first, &rest, [&](char** words) { return call; });                      \
    va_end(rest);                                                                                         \
    return result;                                                                                        \
  }

VERBENA_LIST_EXEC(execl, interposed_execv(path, words))
VERBENA_LIST_EXEC(execlp, interposed_execvp(path, words))
VERBENA_LIST_EXEC(execle, interposed_execve(path, words, va_arg(rest, char* const*)))
