// Compiled pipelines that outlast the program: a file for each in the user's cache folder.
#ifndef WGF_FORMATS_PIPELINE_CACHE_H
#define WGF_FORMATS_PIPELINE_CACHE_H

#include <wgflash/wgflash.h>

// Sets the callbacks in `options`. Whatever goes wrong with the folder or a file costs only a compilation, in silence.
void wgf_keep_pipelines(wgf_open_options *options);

#endif
