// The little of WebGPU that the runtime needs. Nothing here waits, and nothing calls back: work that ends later is an
// event, which its owner looks at after wgf_driver_poll.
#ifndef WGF_DRIVER_DRIVER_H
#define WGF_DRIVER_DRIVER_H

#include "base/error.h"

#include <wgflash/interop.h>

#include <stdbool.h>

typedef struct wgf_driver wgf_driver;
typedef struct wgf_event wgf_event;
typedef struct wgf_bind_group wgf_bind_group;

// ---- The device

// Each sets *driver on success only. After opening, poll until wgf_driver_status is no longer WGF_PENDING.
wgf_status wgf_driver_open(const wgf_open_options *options, wgf_driver **driver, wgf_error *error);
wgf_status wgf_driver_adopt(const wgf_adopt_options *options, wgf_driver **driver, wgf_error *error);
void wgf_driver_release(wgf_driver *driver);

wgf_status wgf_driver_wanted_features(const wgf_adopt_options *options, uint32_t *features, size_t *count,
                                      wgf_error *error);

// WGF_OK while the device can be used.
wgf_status wgf_driver_status(const wgf_driver *driver, wgf_error *error);

const wgf_device_info *wgf_driver_info(const wgf_driver *driver);
const wgf_adapter *wgf_driver_adapter(const wgf_driver *driver, uint32_t number);
const wgf_stats *wgf_driver_stats(const wgf_driver *driver);

// Lets events advance. True while the device has work in hand.
bool wgf_driver_poll(wgf_driver *driver);

// Takes the first failure that the runtime reported after the call that caused it had returned.
wgf_status wgf_driver_late_failure(wgf_driver *driver, wgf_error *error);

// Gives up the processor for a moment, the longer the more polls have found nothing.
void wgf_driver_pause(uint32_t idle_polls);

// ---- Events

// WGF_PENDING, or how it ended.
wgf_status wgf_event_status(const wgf_event *event, wgf_error *error);
void wgf_event_release(wgf_event *event);

// ---- Buffers. Offsets and sizes are multiples of 4, within the buffer

enum { WGF_USE_STORAGE = 1, WGF_USE_READ = 2, WGF_USE_WRITE = 4, WGF_USE_UNIFORM = 8 };

wgf_status wgf_driver_create_buffer(wgf_driver *driver, uint64_t bytes, uint32_t uses, wgf_buffer **buffer,
                                    wgf_error *error);
void wgf_driver_release_buffer(wgf_driver *driver, wgf_buffer *buffer);

// References to buffers that others made; they are not counted in the statistics.
void wgf_driver_hold_buffer(wgf_driver *driver, wgf_buffer *buffer);
void wgf_driver_drop_buffer(wgf_driver *driver, wgf_buffer *buffer);

uint64_t wgf_driver_buffer_bytes(wgf_driver *driver, wgf_buffer *buffer);
uint32_t wgf_driver_buffer_uses(wgf_driver *driver, wgf_buffer *buffer);

wgf_status wgf_driver_write(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, const void *data, uint64_t bytes,
                            wgf_error *error);

// Once the event has succeeded, wgf_event_bytes gives what was read, until the event is released.
wgf_status wgf_driver_read(wgf_driver *driver, wgf_buffer *buffer, uint64_t offset, uint64_t bytes, wgf_event **event,
                           wgf_error *error);
const void *wgf_event_bytes(const wgf_event *event);

// ---- Pipelines and passes

// A pipeline is the event of its compilation. Binding 0 is uniform; `storage_count` follow, of which those in the bits
// of `writable` are read_write. The two strings must outlive the event.
wgf_status wgf_driver_compile(wgf_driver *driver, const char *label, const char *wgsl, uint32_t storage_count,
                              uint32_t writable, wgf_event **pipeline, wgf_error *error);

enum { WGF_MAX_BINDINGS = 33 };

// `views` has the uniform first, and no size of 0.
wgf_status wgf_driver_create_bind_group(wgf_driver *driver, const wgf_event *pipeline, const wgf_view *views,
                                        uint32_t count, wgf_bind_group **group, wgf_error *error);
void wgf_driver_release_bind_group(wgf_driver *driver, wgf_bind_group *group);

typedef struct wgf_command {
    const wgf_event *pipeline;
    wgf_bind_group *group;
    uint32_t grid[2];
    const struct wgf_label *label; // the runtime's own, for traces
} wgf_command;

void wgf_driver_encode(wgf_driver *driver, struct WGPUComputePassEncoderImpl *pass, const wgf_command *commands,
                       size_t count);
wgf_status wgf_driver_submit(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_error *error);

// Submits the commands `repeats` times in one pass. Once the event has succeeded, wgf_event_seconds gives its length.
wgf_status wgf_driver_time(wgf_driver *driver, const wgf_command *commands, size_t count, uint32_t repeats,
                           wgf_event **event, wgf_error *error);
double wgf_event_seconds(const wgf_event *event);

enum { WGF_MOST_STAMPED = 2048 }; // a query set holds 4096 timestamps

// Submits each command in a pass of its own. Once the event has succeeded, wgf_event_bytes gives two uint64_t for each:
// the ticks at which it began and ended.
wgf_status wgf_driver_submit_stamped(wgf_driver *driver, const wgf_command *commands, size_t count, wgf_event **event,
                                     wgf_error *error);

// The length of such a tick; 0 if the driver cannot stamp commands.
double wgf_driver_tick_seconds(const wgf_driver *driver);

#endif
