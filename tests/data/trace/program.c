/* A CUDA program without a GPU. Each argument is a step:
 *
 *   load FILE                  modules are numbered from 1
 *   unload                     the last one
 *   launch SYMBOL [KEY=VALUE]  module (the last one), grid=X,Y,Z, block=X,Y,Z, shared, cluster, carveout, ns, times,
 *                              error (a code), as (the name in its record); and, set
 *                              to 1: cooperative, ex, runtime, early, library, vary
 *   graph SYMBOL [KEY=VALUE]   captures a launch and replays it; with built=1, nothing is captured, and with an error
 *                              too, no record comes
 *   subscribe                  as the first step: another profiler takes CUPTI
 *   fork                       a child that exits at once
 *   sleep MS | signal N | signal-parent N | exit N | _exit N | peak (prints the peak memory in KiB)
 */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include "stand_in.h"

int cuptiSubscribe(void **subscriber, void *callback, void *data);

static uint32_t modules;
static uint64_t nodes;

static void load(const char *path) {
  static char cubin[16 << 20];
  FILE *file = fopen(path, "rb");
  if (!file) exit(90);
  fake_module(6, ++modules, cubin, fread(cubin, 1, sizeof cubin, file));
  fclose(file);
}

static const char *option(const char *step, const char *key) {
  char pattern[32];
  snprintf(pattern, sizeof pattern, " %s=", key);
  const char *found = strstr(step, pattern);
  return found ? found + strlen(pattern) : "";
}

static long number(const char *step, const char *key, long otherwise) {
  return *option(step, key) ? atol(option(step, key)) : otherwise;
}

static void launch(const char *step, int in_graph) {
  /* Never freed: records point at the symbol. */
  struct launch *launch = malloc(sizeof *launch);
  *launch = (struct launch){
      .module = number(step, "module", modules), .grid = {1, 1, 1}, .block = {32, 1, 1},
      .cluster = number(step, "cluster", 0), .cooperative = number(step, "cooperative", 0),
      .extended = number(step, "ex", 0), .runtime = number(step, "runtime", 0), .error = number(step, "error", 0),
      .nanoseconds = number(step, "ns", 1000), .early = number(step, "early", 0),
      .carveout = number(step, "carveout", -1), .shared = number(step, "shared", 0)};
  sscanf(step, "%*s %1023s", launch->symbol);
  strcpy(launch->recorded_as, launch->symbol);
  sscanf(option(step, "as"), "%1023s", launch->recorded_as);
  sscanf(option(step, "grid"), "%u,%u,%u", launch->grid, launch->grid + 1, launch->grid + 2);
  sscanf(option(step, "block"), "%u,%u,%u", launch->block, launch->block + 1, launch->block + 2);
  void (*start)(const struct launch *, uint64_t) = number(step, "library", 0) ? library_launch : fake_launch;
  if (in_graph) {
    nodes += 2;
    if (!number(step, "built", 0)) start(launch, nodes - 1);
    fake_clone(nodes - 1, nodes);
  }
  long times = number(step, "times", 1), vary = number(step, "vary", 0);
  for (long i = 0; i < times; i++) {
    if (vary) launch->grid[0] = i + 1, launch->shared = i % 40000;
    (in_graph ? fake_run : start)(launch, in_graph ? nodes : 0);
  }
}

static void print_peak(void) {
  char line[256];
  long peak;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status))
    if (sscanf(line, "VmHWM: %ld", &peak) == 1) printf("%ld\n", peak);
  fclose(status);
}

int main(int count, char **steps) {
  void *subscriber;
  int first = 1;
  if (count > 1 && !strcmp(steps[1], "subscribe")) cuptiSubscribe(&subscriber, abort, NULL), first++;
  cuInit(0);
  for (int i = first; i < count; i++) {
    const char *step = steps[i];
    int n;
    if (!strncmp(step, "load ", 5)) load(step + 5);
    else if (!strcmp(step, "unload")) fake_module(7, modules, NULL, 0);
    else if (!strncmp(step, "launch ", 7)) launch(step, 0);
    else if (!strncmp(step, "graph ", 6)) launch(step, 1);
    else if (!strcmp(step, "fork")) fork() ? (void)wait(NULL) : exit(0);
    else if (!strcmp(step, "peak")) print_peak();
    else if (sscanf(step, "sleep %d", &n)) usleep(n * 1000);
    else if (sscanf(step, "signal-parent %d", &n)) kill(getppid(), n);
    else if (sscanf(step, "signal %d", &n)) raise(n);
    else if (sscanf(step, "exit %d", &n)) exit(n);
    else if (sscanf(step, "_exit %d", &n)) _exit(n);
    else return 91;
  }
}
