// An operator called as Python and JavaScript call it: by name, with named tensors and options. The result is a desc
// for wgf_plan_create, and the type and shape of each output. It needs no device.
//
// Only numbers and strings cross this interface, so a front needs no struct's layout. It is private to the fronts that
// are built with it.
#ifndef WGF_BRIDGE_CALL_H
#define WGF_BRIDGE_CALL_H

#include <wgflash/wgflash.h>

typedef struct bridge_call bridge_call;

// NULL if the host is out of memory. Any other failure waits for bridge_call_resolve. All strings are copied.
bridge_call *bridge_call_create(const char *op);
void bridge_call_release(bridge_call *call);

// A dense tensor: an input, or an output that the caller brings. `values` is NULL if they are on the device. If the
// host has those of every i32 input, they must last until the call is resolved, and wrong lengths, offsets and page
// numbers are refused; otherwise the kernels clamp them.
void bridge_call_add_tensor(bridge_call *call, const char *name, uint32_t dtype, uint32_t rank, const uint32_t *shape,
                            const void *values);

// A field of the desc, as on a command line: a number, "true" or "false", or the name of a choice.
void bridge_call_add_option(bridge_call *call, const char *name, const char *value);

// Call once. After a failure, bridge_call_error has the sentence.
wgf_status bridge_call_resolve(bridge_call *call);
const char *bridge_call_error(const bridge_call *call);

// The rest is for a resolved call, which owns the results.
const wgf_desc *bridge_call_desc(const bridge_call *call);

// The tensors in use, in the order of their slots, as JSON:
//   [{"slot": 3, "name": "out", "output": true, "added_to": false, "dtype": "f16", "shape": [2, 8], "bytes": 32,
//     "axes": [1, 1, 2, 8], "strides": [16, 16, 8, 1]}, ...]
// An output that is `added_to` must hold values beforehand. The shape is that of the tensor given, if one was.
// `axes` and `strides` are the desc's view of it, which the option <name>_strides changes.
const char *bridge_call_tensors(const bridge_call *call);

#endif
