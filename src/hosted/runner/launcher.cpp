#include "hosted/runner/launcher.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>

namespace verbena::hosted {
namespace {

constexpr int kCannotStartStatus = 126;
constexpr rlim_t kOpenFiles = 4096;

std::vector<std::string> program_environment(const std::filesystem::path& installation) {
  std::map<std::string, std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (const char* equals = std::strchr(*variable, '='))
      variables.emplace(std::string(*variable, equals - *variable), equals + 1);
  }
  const auto put_first = [&](const char* name, const std::string& value) {
    std::string& list = variables[name];
    list = list.empty() ? value : value + ':' + list;
  };
  variables.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  put_first("PATH", installation / "bin");
  put_first("PATH", library_folder(installation));
  put_first("LD_LIBRARY_PATH", library_folder(installation));
  put_first("LD_PRELOAD", std::string(kLibraryPath));
  // Without these, programs would see which real processor they are on.
  put_first("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
  variables.try_emplace("HWLOC_COMPONENTS", "-x86");
  variables["TMPDIR"] = fmt::format("{}/tmp", kFolderPath);
  // These differ from shell to shell, and their length moves the stack.
  for (const char* name : {"_", "OLDPWD", "SHLVL"}) variables.erase(name);
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.push_back(fmt::format("{}={}", name, value));
  return environment;
}

/// The library opens only local sockets. This holds the same for code that runs without it.
void refuse_network_sockets() {
  std::array<sock_filter, 6> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AF_UNIX, 1, 0),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  // This also keeps the loader from dropping the library for a set-user-id program.
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

}  // namespace

Result<> Launcher::open(const sim::Scenario& scenario, const std::filesystem::path& installation) {
  environment_ = program_environment(installation);
  // Daemons then become our children, so none is left as a zombie where the first process reaps nothing.
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  return folder_.create(scenario.topology).and_then([&] { return open_descriptors(installation); }).map([&] {
    describe_run(scenario);
  });
}

Result<> Launcher::open_descriptors(const std::filesystem::path& installation) {
  auto file = os::make_sealed_file("verbena-sim", kExchangeBytes);
  auto mapping =
      file.and_then([](const os::Descriptor& made) { return os::map_sealed_file(made, kExchangeBytes); });
  if (!mapping) return failure_of(mapping);
  shared_ = std::move(*mapping);
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) return os::system_failure("make a pipe");
  lifeline_.reset(pipe[1]);
  inherited_ = {
      os::Descriptor(::open((library_folder(installation) / kLibraryName).c_str(), O_RDONLY | O_CLOEXEC)),
      std::move(*file), os::Descriptor(::open(folder().c_str(), O_RDONLY | O_CLOEXEC)),
      os::Descriptor(pipe[0])};
  for (const os::Descriptor& descriptor : inherited_) {
    if (!descriptor || descriptor.get() >= kLibraryDescriptor)
      return fail("too many files are open to start programs");
  }
  return {};
}

void Launcher::describe_run(const sim::Scenario& scenario) {
  Exchange& shared = *new (shared_.get()) Exchange;
  if (getentropy(&shared.run, sizeof shared.run) != 0) shared.run = getpid();
  shared.costs = scenario.programs.settings.costs;
  shared.mtu = scenario.transport.mtu;
  for (const sim::NodeId host : scenario.topology.hosts()) shared.is_host[host] = true;
  std::memcpy(shared.processors.data(), &processor_.allowed(),
              std::min(sizeof(cpu_set_t), sizeof shared.processors));
}

Result<pid_t> Launcher::start(const std::string& command, const std::filesystem::path& output) const {
  const os::Descriptor file(
      ::open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return os::system_failure("write " + output.string());
  std::vector<char*> variables;
  variables.reserve(environment_.size() + 1);
  for (const std::string& variable : environment_) variables.push_back(const_cast<char*>(variable.c_str()));
  variables.push_back(nullptr);
  const pid_t child = fork();
  if (child == 0) become_shell(command.c_str(), file.get(), variables.data());
  if (child < 0) return os::system_failure("start a process");
  return child;
}

/// Other threads may have held locks at the fork, so this makes only system calls.
void Launcher::become_shell(const char* command, int output, char** variables) const {
  const uint64_t all_signals = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, nullptr, sizeof all_signals);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  // A terminal's signals are for the simulator alone. A session of its own would also be scheduled apart, and
  // on a busy machine each turn would then wait for the processor.
  setpgid(0, 0);
  personality(ADDR_NO_RANDOMIZE);
  prctl(PR_SET_TSC, PR_TSC_ENABLE, 0, 0, 0);
  for (size_t index = 0; index < inherited_.size(); ++index)
    dup2(inherited_[index].get(), kLibraryDescriptor + static_cast<int>(index));
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(::open("/dev/null", O_RDONLY), STDIN_FILENO);
  syscall(SYS_close_range, STDERR_FILENO + 1, kLibraryDescriptor - 1, 0);
  syscall(SYS_close_range, kLifelineDescriptor + 1, ~0U, 0);
  // Launchers close every descriptor up to this limit, one call at a time.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > kOpenFiles) {
    files.rlim_cur = kOpenFiles;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  refuse_network_sockets();
  execle("/bin/sh", "sh", "-c", command, nullptr, variables);
  _exit(kCannotStartStatus);
}

}  // namespace verbena::hosted
