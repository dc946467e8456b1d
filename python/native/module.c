// wgflash._native: the module, its exceptions, and how a thread takes its turn at a context.
#include "native.h"

#include "base/array.h"
#include "base/clock.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

static PyObject *device_lost_error;

static PyObject *exception_for(wgf_status status) {
    switch (status) {
    case WGF_INVALID: return PyExc_ValueError;
    case WGF_UNSUPPORTED: return PyExc_NotImplementedError;
    case WGF_OUT_OF_MEMORY: return PyExc_MemoryError;
    case WGF_DEVICE_LOST: return device_lost_error;
    default: return PyExc_RuntimeError;
    }
}

PyObject *native_raise(wgf_status status, const char *message) {
    return PyErr_Format(exception_for(status), "%s", message); // which forgives a sentence cut within a character
}

int native_to_address(PyObject *number, void *address) {
    *(void **)address = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

PyThreadState *native_enter(native_queue *queue) {
    PyThreadState *thread = PyEval_SaveThread();
    pthread_mutex_lock(&queue->context_lock);
    return thread;
}

bool native_leave(native_queue *queue, PyThreadState *thread, wgf_status status) {
    wgf_error error;
    if (status != WGF_OK) wgf_error_set(&error, status, "%s", wgf_context_error(queue->context));
    pthread_mutex_unlock(&queue->context_lock);
    PyEval_RestoreThread(thread);
    if (status != WGF_OK) native_raise(status, error.message);
    return status == WGF_OK;
}

// ---- Waiting

// Much work ends sooner than the shortest sleep, so a wait begins by yielding. Later it sleeps for a share of the time
// that it has waited, and it looks for signals after each spell.
static const double YIELDING_SECONDS = 1e-3, SLEEPING_SHARE = 0.02, LONGEST_SLEEP = 1e-3, SPELL_SECONDS = 0.02;

static void pause_after(double waited) {
    double seconds = fmin(waited * SLEEPING_SHARE, LONGEST_SLEEP);
    if (waited < YIELDING_SECONDS) {
        sched_yield();
    } else {
        nanosleep(&(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
    }
}

static wgf_status wait_a_spell(native_queue *queue, const bool *done, double start) {
    if (!done) native_queue_flush(queue);
    for (double end = wgf_now() + SPELL_SECONDS; native_queue_poll(queue) && !(done && *done);) {
        native_queue_flush(queue); // the GPU need not idle while a shader compiles
        if (wgf_now() > end) return WGF_PENDING;
        pause_after(wgf_now() - start);
    }
    wgf_status status = wgf_context_set_error(queue->context, queue->late.status, queue->late.message);
    queue->late.status = WGF_OK;
    return status;
}

bool native_wait(native_queue *queue, const bool *done) {
    for (double start = wgf_now(); queue->context;) {
        PyThreadState *thread = native_enter(queue);
        wgf_status status = wait_a_spell(queue, done, start);
        if (status != WGF_PENDING) return native_leave(queue, thread, status);
        native_leave(queue, thread, WGF_OK);
        if (PyErr_CheckSignals() != 0) return false;
    }
    native_raise(WGF_FAILED, "the device was closed by a signal's handler");
    return false;
}

// ---- The module

#ifdef __GLIBC__
static void exit_now(int status, void *unused) {
    (void)unused;
    fflush(NULL);
    _Exit(status);
}
#endif

// Mesa's exit handlers join its threads, which a forked child lacks. The last handler to be added runs first.
static PyObject *skip_exit_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
#ifdef __GLIBC__
    on_exit(exit_now, NULL);
#endif
    Py_RETURN_NONE;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyMethodDef functions[] = {
        {"skip_exit_handlers", skip_exit_handlers, METH_NOARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "wgflash._native", .m_size = -1,
                                     .m_methods = functions};
    PyMethodDef *tables[] = {native_device_functions, native_buffer_functions, native_call_functions,
                             native_model_functions, native_job_functions};
    PyObject *module = PyModule_Create(&definition);
    if (!module) return NULL;
    device_lost_error = PyErr_NewExceptionWithDoc("wgflash.DeviceLostError",
                                                  "The device is gone, and its tensors with it. Open another.",
                                                  PyExc_RuntimeError, NULL);
    bool failed = PyModule_AddObjectRef(module, "DeviceLostError", device_lost_error) != 0 ||
                  PyModule_AddStringConstant(module, "VERSION", wgf_version()) != 0;
    for (size_t i = 0; i < WGF_COUNT(tables) && !failed; i++)
        failed = PyModule_AddFunctions(module, tables[i]) != 0;
    if (failed) Py_CLEAR(module);
    return module;
}
