/* Preloaded beside ThreadSanitizer, which ends a child whose new thread gets the stack of one that the fork
   left behind. glibc reuses a stack only if it is large enough, so each generation asks for more. */
#include <pthread.h>

static void ask_for_more(void) {
  pthread_attr_t defaults;
  size_t bytes = 0;
  pthread_getattr_default_np(&defaults);
  pthread_attr_getstacksize(&defaults, &bytes);
  pthread_attr_setstacksize(&defaults, bytes + (1 << 20));
  pthread_setattr_default_np(&defaults);
  pthread_attr_destroy(&defaults);
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, ask_for_more); }
