// What the native driver needs of the operating system: system_posix.c and system_windows.c.
#ifndef WGF_DRIVER_SYSTEM_H
#define WGF_DRIVER_SYSTEM_H

#include "base/error.h"

#include <stdbool.h>

// What set-up and installation leave beside the library or program.
#define WGF_RUNTIMES_FOLDER "wgflash-runtimes"

#ifndef WGF_PROGRAM_TO_LIBDIR
#define WGF_PROGRAM_TO_LIBDIR "../lib"
#endif

// The file names of the two runtimes.
extern const char wgf_dawn_file[], wgf_wgpu_file[];

// The path of `file` in the runtimes' folder; false if it is not there.
bool wgf_system_find_bundled(const char *file, char *path, size_t room);

// Loads a library for good. A bare name is looked for on the system's path.
wgf_status wgf_system_load(const char *path, void **library, wgf_error *error);

// A function of that library; or, if it is NULL, of the program or anything that it has loaded for all to see.
void *wgf_system_find_function(const char *name, void *library);

// Shows Vulkan's loader the software driver that set-up leaves beside the runtimes on a machine with no GPU. Fails
// if that driver would crash.
wgf_status wgf_offer_software_driver(wgf_error *error);

// Sleeps for at least that long. 0 only lets other threads run.
void wgf_system_sleep(uint32_t microseconds);

#endif
