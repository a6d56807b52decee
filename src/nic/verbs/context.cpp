// Listing, opening and closing the device.
#include "nic/verbs/context.hpp"

#include <cstdio>

#include "nic/verbs/caller.hpp"
#include "nic/verbs/port.hpp"

namespace verbena::nic::verbs {
namespace {

ibv_device* the_device() {
  // libmlx5 and libefa tell their own devices by a pointer that follows the public structure.
  struct PaddedDevice {
    ibv_device device{.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB};
    std::array<void*, 32> zeros{};

    PaddedDevice() {
      snprintf(device.name, sizeof device.name, "%s", kDeviceName);
      snprintf(device.dev_name, sizeof device.dev_name, "uverbs0");
      snprintf(device.dev_path, sizeof device.dev_path, "/sys/class/infiniband_verbs/uverbs0");
      snprintf(device.ibdev_path, sizeof device.ibdev_path, "/sys/class/infiniband/%s", kDeviceName);
    }
  };
  static PaddedDevice padded;
  return &padded.device;
}

Result<std::unique_ptr<Context>> open_context(Runtime& runtime) {
  auto events = EventQueue::open();
  if (!events) return failure_of(events);
  auto command = EventQueue::open_counter();
  if (!command) return failure_of(command);
  return std::make_unique<Context>(runtime, std::move(*events), std::move(*command));
}

}  // namespace

Context::Context(Runtime& its_runtime, std::shared_ptr<EventQueue> its_events, os::Descriptor command_file)
    : Object(Kind::kContext, its_runtime, nullptr),
      verbs_context{},
      events(std::move(its_events)),
      command(std::move(command_file)) {
  sz = sizeof(verbs_context);
  context.device = the_device();
  context.cmd_fd = command.get();
  context.async_fd = events->descriptor();
  context.abi_compat = __VERBS_ABI_IS_EXTENDED;
  for (const auto install : {install_query_calls, install_domain_calls, install_memory_calls,
                             install_completion_calls, install_poll_calls, install_queue_pair_calls,
                             install_shared_queue_calls, install_post_calls, install_unsupported_calls}) {
    install(*this);
  }
}

std::string Context::describe() const { return fmt::format("context {} of {}", serial, kDeviceName); }

void for_each_context(const std::function<void(Context&)>& visit) {
  for_each_object(Object::Kind::kContext, [&](Object& object) { visit(static_cast<Context&>(object)); });
}

VERBENA_BEGIN_VERBS

ibv_device** ibv_get_device_list(int* num_devices) {
  auto** list = new (std::nothrow) ibv_device* [2] { the_device(), nullptr };
  if (list == nullptr) errno = ENOMEM;
  if (num_devices != nullptr) *num_devices = list == nullptr ? 0 : 1;
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }

const char* ibv_get_device_name(ibv_device* device) { return device->name; }

int ibv_get_device_index(ibv_device* /*device*/) { return kDeviceIndex; }

__be64 ibv_get_device_guid(ibv_device* /*device*/) { return node_guid(); }

ibv_context* ibv_open_device(ibv_device* device) {
  if (device != the_device()) {
    report(__func__, refuse(ENODEV, "the device is not from ibv_get_device_list"));
    return nullptr;
  }
  auto* opened = create_object<Context>(__func__, open_context);
  if (opened == nullptr) return nullptr;
  opened->lasts_by_design = is_in_library(__builtin_return_address(0), "librdmacm");
  return &opened->context;
}

int ibv_close_device(ibv_context* context) {
  Context& closing = Context::of(context);
  destroy_objects_of(context, closing.runtime);
  return destroy_object(__func__, closing) == 0 ? 0 : -1;
}

// Registration pins no pages, so fork needs no preparation.
int ibv_fork_init() { return 0; }

ibv_fork_status ibv_is_fork_initialized() { return IBV_FORK_UNNEEDED; }

VERBENA_END_VERBS

VERBENA_EXPORT int ibv_dontfork_range(void* /*base*/, size_t /*size*/) { return 0; }

VERBENA_EXPORT int ibv_dofork_range(void* /*base*/, size_t /*size*/) { return 0; }

}  // namespace verbena::nic::verbs
