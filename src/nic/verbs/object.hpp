#pragma once

#include <array>
#include <atomic>
#include <cerrno>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <string>

#include "nic/runtime/runtime.hpp"
#include "nic/verbs/explain.hpp"
#include "nic/verbs/verbs.hpp"
#include "os/reserve.hpp"

namespace verbena::nic::verbs {

using runtime::Runtime;

/// What the objects behind the program's ibv_* pointers have in common. Each is also its ibv_* structure.
class Object {
 public:
  /// In the order in which closing a device destroys them: each before those that it uses.
  enum class Kind : uint8_t {
    kQueuePair,
    kWindow,
    kRegion,
    kAddressHandle,
    kSharedQueue,
    kCompletionQueue,
    kChannel,
    kDomain,
    kThreadDomain,
    kContext,
  };

  /// The objects that it needs, which the program cannot destroy before it. Some may be null.
  using Parts = std::array<Object*, 4>;

  Object(Kind its_kind, Runtime& its_runtime, ibv_context* its_context, const Parts& its_parts = {});
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() { set_parts({}); }

  void set_parts(const Parts& parts);
  bool uses(const Object& other) const;

  /// With the lock held: why the program may not destroy it yet, besides its users.
  virtual Result<> check_idle() const { return {}; }
  /// With the lock held: takes it out of the engine, and drops the events that the program has not read.
  virtual Result<> release() { return {}; }
  /// For messages, such as "queue pair 0x10002 (RC, RTS)".
  virtual std::string describe() const = 0;

  const Kind kind;
  const uint32_t serial;  ///< Unique in the process. It serves as the handle.
  /// Its lock guards the object. In a forked child, that of an object from the parent is inherited().
  Runtime& runtime;
  ibv_context* const opened_by;
  std::atomic<uint32_t> users = 0;
  std::atomic<int> unacknowledged_events = 0;
  /// No leak: librdmacm never closes its context, and the program must not.
  bool lasts_by_design = false;

 private:
  Parts parts_{};
};

/// Opens a device, with the library's hooks in place. Call it without the lock.
Result<Runtime::Handle> open_runtime(size_t device);
/// The context's runtime, or in a forked child that child's own for the same device. Call it without the
/// lock.
Result<Runtime*> attach_runtime(ibv_context* context);

/// Whether `part`, which may be null, can belong to an object of this runtime and context.
Result<> check_part(std::string_view name, const Object* part, const Runtime& runtime,
                    const ibv_context* context);

/// With the lock held: takes ownership, or releases the object if there are too many of its kind.
Result<> register_object(std::unique_ptr<Object> object);

/// With the lock held: visits every object of the process, oldest first.
void for_each_object(Object::Kind kind, const std::function<void(Object&)>& visit);

/// Gives the Result of `work`, or ENOMEM.
template <typename Work>
auto unless_out_of_memory(Work work) -> decltype(work()) {
  try {
    const os::WithoutReserve refusable;
    return work();
  } catch (const std::bad_alloc&) {
    return refuse(ENOMEM, "out of memory");
  }
}

/// The body of a verb that makes an object: calls `make(Runtime&)` with the lock held. Null on failure.
template <typename T, typename Make>
T* create_object_in(std::string_view call, const Result<Runtime*>& attached, Make make) {
  const auto create = [&](Runtime* runtime) -> Result<T*> {
    const std::lock_guard lock(*runtime);
    return unless_out_of_memory([&]() -> Result<T*> {
      Result<std::unique_ptr<T>> made = make(*runtime);
      if (!made) return failure_of(made);
      T* object = made->get();
      return register_object(std::move(*made)).map([&] { return object; });
    });
  };
  const Result<T*> created = attached.and_then(create);
  if (!created) report(call, created.error());
  return created.value_or(nullptr);
}

template <typename T, typename Make>
T* create_object(std::string_view call, ibv_context* context, Make make) {
  return create_object_in<T>(call, attach_runtime(context), make);
}

/// The body of a verb that destroys an object. Waits until the program has acknowledged its events.
int destroy_object(std::string_view call, Object& object);

/// Destroys what the program left in a context, as the kernel would.
void destroy_objects_of(const ibv_context* context, Runtime& opener);

/// With the lock held: prints one line for each of the runtime's objects.
void report_leaks(const Runtime& runtime);

}  // namespace verbena::nic::verbs
