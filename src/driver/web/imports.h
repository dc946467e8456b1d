// What the WebAssembly module asks of JavaScript (js/src/imports.ts). An instance of the module serves one GPUDevice.
//
// WebGPU's objects are numbers in a table there, which pass for pointers here. Sizes cross as doubles, which spares
// JavaScript its BigInt. No import throws or calls back into the module.
#ifndef WGF_DRIVER_WEB_IMPORTS_H
#define WGF_DRIVER_WEB_IMPORTS_H

#include "driver/driver.h"

#define WEB_IMPORT(name) __attribute__((import_module("wgflash"), import_name(#name))) web_##name

// A read or a compilation, which ends later.
typedef struct web_work web_work;

// Facts of the device by name: its limits as WebGPU spells them, and the others in js/src/facts.ts.
double WEB_IMPORT(number)(const char *name);
void WEB_IMPORT(text)(const char *name, char *text, size_t room);

// False past the last shape that passed its probe.
bool WEB_IMPORT(fragment)(uint32_t index, wgf_fragment *fragment);

// Of the device if `work` is NULL. After a failure, `message` has the sentence.
wgf_status WEB_IMPORT(status)(const web_work *work, char *message, size_t room);

// Each object starts with one reference.
void WEB_IMPORT(hold)(const void *object);
void WEB_IMPORT(drop)(const void *object);

wgf_buffer *WEB_IMPORT(create_buffer)(double bytes, uint32_t uses);
double WEB_IMPORT(buffer_bytes)(const wgf_buffer *buffer);
uint32_t WEB_IMPORT(buffer_uses)(const wgf_buffer *buffer);
void WEB_IMPORT(write)(wgf_buffer *buffer, double offset, const void *data, size_t bytes);

// `data` is filled before the work succeeds, unless that has been dropped.
web_work *WEB_IMPORT(read)(wgf_buffer *buffer, double offset, void *data, size_t bytes);

web_work *WEB_IMPORT(compile)(const char *label, const char *wgsl, uint32_t storage_count, uint32_t writable);

// `views` has three numbers for each: the buffer, its offset and its size.
wgf_bind_group *WEB_IMPORT(create_bind_group)(const web_work *pipeline, const double *views, uint32_t count);

// A pass of our own, which web_submit ends. A timed one gives work that reads two timestamps of 8 bytes into `ticks`.
struct WGPUComputePassEncoderImpl *WEB_IMPORT(begin_pass)(bool timed);
void WEB_IMPORT(set_pipeline)(struct WGPUComputePassEncoderImpl *pass, const web_work *pipeline);
void WEB_IMPORT(dispatch)(struct WGPUComputePassEncoderImpl *pass, const wgf_bind_group *group, uint32_t x, uint32_t y);
web_work *WEB_IMPORT(submit)(struct WGPUComputePassEncoderImpl *pass, void *ticks);

#endif
