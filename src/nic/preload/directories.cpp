// The libc calls that enter, list and walk a directory. Inside libc they reach the kernel directly.
#include <dirent.h>
#include <glob.h>
#include <sys/stat.h>

#include "nic/preload/next.hpp"
#include "nic/preload/sysfs_folder.hpp"

namespace verbena::nic::preload {

VERBENA_INTERPOSE(int, chdir, (const char* path)) { return next_chdir(RealPath(path).get()); }

VERBENA_INTERPOSE(DIR*, opendir, (const char* path)) { return next_opendir(RealPath(path).get()); }

VERBENA_INTERPOSE(int, scandir, (const char* path, void* names, void* filter, void* compare)) {
  return next_scandir(RealPath(path).get(), names, filter, compare);
}
VERBENA_INTERPOSE_TWIN(scandir, scandir64);

VERBENA_INTERPOSE(int, scandirat,
                  (int directory, const char* path, void* names, void* filter, void* compare)) {
  return next_scandirat(directory, RealPath(path).get(), names, filter, compare);
}
VERBENA_INTERPOSE_TWIN(scandirat, scandirat64);

VERBENA_INTERPOSE(int, ftw, (const char* path, void* visit, int descriptors)) {
  return next_ftw(RealPath(path).get(), visit, descriptors);
}
VERBENA_INTERPOSE_TWIN(ftw, ftw64);

VERBENA_INTERPOSE_VERSION(int, nftw, "GLIBC_2.3.3",
                          (const char* path, void* visit, int descriptors, int flags)) {
  return next_nftw(RealPath(path).get(), visit, descriptors, flags);
}
VERBENA_INTERPOSE_TWIN(nftw, nftw64);

/// Programs take the matches apart, so they keep their names in /sys.
VERBENA_INTERPOSE_VERSION(int, glob, "GLIBC_2.27",
                          (const char* pattern, int flags, void* on_error, glob_t* matches)) {
  if ((flags & GLOB_ALTDIRFUNC) == 0 && device_path(pattern)) {
    flags |= GLOB_ALTDIRFUNC;
    matches->gl_opendir = [](const char* path) -> void* { return interposed_opendir(path); };
    matches->gl_readdir = [](void* stream) { return readdir(static_cast<DIR*>(stream)); };
    matches->gl_closedir = [](void* stream) { closedir(static_cast<DIR*>(stream)); };
    matches->gl_stat = stat;
    matches->gl_lstat = lstat;
  }
  return next_glob(pattern, flags, on_error, matches);
}
VERBENA_INTERPOSE_TWIN(glob, glob64);

}  // namespace verbena::nic::preload
