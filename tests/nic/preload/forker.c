/* Each of three generations opens the device and rdma_cm, forks, and frees what it has made. */
#include <rdma/rdma_cma.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  int status = 0;
  for (int generation = 0; generation < 3; ++generation) {
    struct ibv_context* context = ibv_open_device(devices[0]);
    struct rdma_event_channel* channel = rdma_create_event_channel();
    if (context == NULL || channel == NULL) return 2;
    const pid_t child = fork();
    if (child != 0) waitpid(child, &status, 0);
    rdma_destroy_event_channel(channel);
    ibv_close_device(context);
    if (child != 0) break;
  }
  ibv_free_device_list(devices);
  return status != 0;
}
