/* A stand-in libcupti.so.13. It sends events in the order that CUPTI 13.0 did on an H200. */
#include <pthread.h>
#include "stand_in.h"

enum { DRIVER = 1, RUNTIME = 2, RESOURCE = 3, RECORD_BYTES = 216 };

static void (*on_event)(void *, uint32_t, uint32_t, const void *);
static void (*on_request)(char **, size_t *, size_t *);
static void (*on_buffer)(void *, uint32_t, char *, size_t, size_t);
static char enabled[4][1024], tracing, *buffer;
static size_t size, filled;
static uint32_t correlation;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int cuptiSubscribe(void **subscriber, void *callback, void *data) {
  if (on_event) return 39;
  on_event = callback;
  return 0;
}

int cuptiEnableCallback(uint32_t on, void *subscriber, uint32_t domain, uint32_t id) {
  enabled[domain][id] = on;
  return 0;
}

int cuptiActivityRegisterCallbacks(void *request, void *complete) {
  on_request = request;
  on_buffer = complete;
  return 0;
}

int cuptiActivityEnable(uint32_t kind) {
  tracing = kind == 10;
  return 0;
}

static void hand_over(void) {
  if (buffer) on_buffer(NULL, 0, buffer, size, filled);
  buffer = NULL;
  filled = 0;
}

int cuptiActivityFlushAll(uint32_t flags) {
  pthread_mutex_lock(&lock);
  hand_over();
  pthread_mutex_unlock(&lock);
  return 0;
}

int cuptiActivityGetNextRecord(char *records, size_t valid, char **record) {
  *record = *record ? *record + RECORD_BYTES : records;
  return *record < records + valid ? 0 : 12;
}

int cuptiGetResultString(int code, const char **name) { return *name = "CUPTI_ERROR_UNKNOWN", 0; }
int cuptiGetGraphNodeId(void *node, uint64_t *id) { return *id = (uint64_t)node, 0; }
int cuptiGetDeviceId(void *context, uint32_t *id) { return *id = 0, 0; }

static void send(uint32_t domain, uint32_t id, const void *data) {
  if (enabled[domain][id]) on_event(NULL, domain, id, data);
}

static void resource(uint32_t id, const void *descriptor) {
  const void *data[3] = {NULL, NULL, descriptor};
  send(RESOURCE, id, data);
}

void fake_module(uint32_t event, uint32_t module, const void *cubin, size_t bytes) {
  resource(event, (uint64_t[]){module, bytes, (uint64_t)cubin});
}

static void graph_call(uint32_t id, uint64_t first_parameter) {
  uint64_t parameters[2] = {first_parameter}, result = 0;
  send(DRIVER, id, (uint64_t[9]){1, 0, (uint64_t)parameters, (uint64_t)&result});
}

/* An executable graph goes by the number of its node. */
void fake_clone(uint64_t original, uint64_t node) {
  graph_call(643, (uint64_t)&node);
  resource(13, (uint64_t[7]){0, 0, node});
  resource(20, (uint64_t[7]){0, 0, node, original});
}

static void record(const struct launch *launch, uint64_t node) {
  if (!tracing) return;
  pthread_mutex_lock(&lock);
  size_t most;
  if (buffer && filled + RECORD_BYTES > size) hand_over();
  if (!buffer) on_request(&buffer, &size, &most);
  char *out = memset(buffer + filled, 0, RECORD_BYTES);
  filled += RECORD_BYTES;
  AT(uint32_t, out, 0) = 10;
  AT(uint64_t, out, 16) = 5000;
  AT(uint64_t, out, 24) = 5000 + (launch->error ? 0 : launch->nanoseconds);
  memcpy(out + 52, launch->grid, 12);
  memcpy(out + 64, launch->block, 12);
  AT(uint32_t, out, 80) = launch->shared;
  AT(uint32_t, out, 92) = correlation;
  AT(const char *, out, 104) = launch->recorded_as;
  out[136] = launch->cooperative;
  out[137] = launch->carveout >= 0;
  out[138] = launch->carveout >= 0 ? launch->carveout : 0;
  AT(uint64_t, out, 144) = node;
  if (launch->cluster) memcpy(out + 176, (uint32_t[]){launch->cluster, 1, 1}, 12);
  pthread_mutex_unlock(&lock);
}

void fake_run(const struct launch *launch, uint64_t node) {
  correlation++;
  graph_call(514, node);
  if (!launch->error) record(launch, node);
}

static void api(uint32_t domain, uint32_t site, const struct launch *launch) {
  uint64_t data[9] = {site}, parameters[8] = {0}, config[7] = {0};
  uint32_t attributes[3][18] = {{2, 0, launch->cooperative}, {14, 0, launch->carveout}, {4, 0, launch->cluster, 1, 1}};
  /* Symbols with one initial share a handle, as kernels can after an unload. The runtime has its own handles. */
  uint64_t function = domain << 24 | launch->module << 8 | launch->symbol[0];
  void *extents = launch->extended ? config : parameters + 1;
  memcpy(extents, launch->grid, 12);
  memcpy((char *)extents + 12, launch->block, 12);
  if (launch->extended) {
    parameters[0] = (uint64_t)config;
    parameters[1] = function;
    config[3] = launch->shared;
    config[5] = (uint64_t)attributes;
    config[6] = launch->cluster ? 3 : 2;
  } else {
    parameters[0] = function;
    parameters[domain == DRIVER ? 4 : 5] = launch->shared;
  }
  data[2] = (uint64_t)parameters;
  data[3] = (uint64_t)&launch->error;
  data[4] = launch->error == 400 ? 1 : (uint64_t)launch->symbol;
  data[8] = correlation;
  uint32_t ids[2][3] = {{307, 477, 652}, {211, 269, 430}};
  send(domain, ids[domain == RUNTIME][launch->extended ? 2 : launch->cooperative], data);
}

void fake_launch(const struct launch *launch, uint64_t node) {
  correlation++;
  if (launch->runtime) api(RUNTIME, 0, launch);
  if (!launch->early) {
    api(DRIVER, 0, launch);
    if (node) {
      resource(13, (uint64_t[7]){0, 0, node});
    } else if (launch->error == 0 || launch->error == 701) {
      fake_module(8, launch->module, NULL, 0);
      record(launch, 0);
    }
    api(DRIVER, 1, launch);
  }
  if (launch->runtime) api(RUNTIME, 1, launch);
}
