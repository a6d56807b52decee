/* Opens the library that it is given. It prints the first device's name, if the library has verbs. */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <stdio.h>

int main(int count, char** words) {
  void* library = dlopen(words[count - 1], RTLD_NOW);
  if (library == NULL) return puts(dlerror()), 1;
  struct ibv_device** (*list_devices)(int*) = dlvsym(library, "ibv_get_device_list", "IBVERBS_1.1");
  struct ibv_device** devices = list_devices != NULL ? list_devices(NULL) : NULL;
  puts(devices != NULL && devices[0] != NULL ? devices[0]->name : "no device");
  return 0;
}
