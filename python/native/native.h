// What the files of wgflash._native share. _native.pyi describes each function as Python sees it.
#ifndef WGF_PYTHON_NATIVE_H
#define WGF_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "queue.h"

#include <stdlib.h>
#include <string.h>

// Each file's functions, ended by a row of zeros.
extern PyMethodDef native_device_functions[], native_buffer_functions[], native_call_functions[];
extern PyMethodDef native_model_functions[], native_job_functions[];

// Sets the exception that fits `status`, and returns NULL.
PyObject *native_raise(wgf_status status, const char *message);

// Converters for "O&": a device's capsule to its open native_queue, and an int to the address that it holds.
int native_to_queue(PyObject *capsule, void *queue);
int native_to_address(PyObject *number, void *address);

// Between these two a thread has the context, and not the GIL. Leaving returns false, with an exception set, unless
// `status` is WGF_OK.
PyThreadState *native_enter(native_queue *queue);
bool native_leave(native_queue *queue, PyThreadState *thread, wgf_status status);

// Polls until *done, or with NULL until nothing is pending. False, with an exception set, after a failure or if a
// signal's handler raised.
bool native_wait(native_queue *queue, const bool *done);

#endif
