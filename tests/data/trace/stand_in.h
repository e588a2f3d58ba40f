/* What the stand-in driver, CUPTI and program share. The layouts are stated as offsets, apart from the recorder's. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))

struct launch {
  char symbol[1024];
  /* The name in its record. */
  char recorded_as[1024];
  uint32_t module, grid[3], block[3], cluster, cooperative, extended, runtime, error, nanoseconds;
  /* The runtime refuses it without asking the driver. */
  uint32_t early;
  int carveout;
  uint64_t shared;
};

int cuInit(unsigned flags);
void fake_module(uint32_t event, uint32_t module, const void *cubin, size_t size);
/* With a node, the launch is captured and does not run. */
void fake_launch(const struct launch *launch, uint64_t node);
void fake_clone(uint64_t original, uint64_t node);
void fake_run(const struct launch *launch, uint64_t node);
/* In libcublas.so, so that the launch comes from there. */
void library_launch(const struct launch *launch, uint64_t node);
