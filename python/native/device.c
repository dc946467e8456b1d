// Opening, describing and closing a device.
#include "native.h"

#include "formats/cache_folder.h"
#include "formats/pipeline_cache.h"

#include <wgflash/interop.h>

static const char CAPSULE_NAME[] = "wgflash.device";

// One that was never closed is a forked child's copy, whose thread and locks are not this process's to touch.
static void free_queue(PyObject *capsule) {
    native_queue *queue = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!queue->context) free(queue);
}

int native_to_queue(PyObject *capsule, void *queue) {
    native_queue *found = *(native_queue **)queue = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (found && !found->context) native_raise(WGF_FAILED, "the device is closed");
    return found && found->context;
}

// Takes over a context whose opening began with `status`.
static PyObject *finish_opening(wgf_context *context, wgf_status status) {
    native_queue *queue = status == WGF_OK ? native_queue_create(context) : NULL;
    if (!queue) {
        status == WGF_OK ? PyErr_NoMemory() : native_raise(status, wgf_context_error(context));
        wgf_context_release(context);
        return NULL;
    }
    PyObject *capsule = native_wait(queue, NULL) ? PyCapsule_New(queue, CAPSULE_NAME, free_queue) : NULL;
    if (!capsule) {
        native_queue_close(queue);
        free(queue);
    }
    return capsule;
}

static PyObject *open_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
    wgf_open_options options = {.size = sizeof options};
    unsigned long long binding_limit = 0;
    if (!PyArg_ParseTuple(arguments, "szIIIK", &options.runtime, &options.device, &options.without,
                          &options.default_limits, &options.checks, &binding_limit))
        return NULL;
    options.binding_limit = binding_limit;
    wgf_keep_pipelines(&options);
    wgf_context *context = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    wgf_status status = wgf_context_open(&options, NULL, NULL, &context);
    PyEval_RestoreThread(thread);
    return finish_opening(context, status);
}

static PyObject *adopt_device(PyObject *Py_UNUSED(module), PyObject *arguments) {
    wgf_adopt_options options = {.size = sizeof options};
    if (!PyArg_ParseTuple(arguments, "sO&O&O&", &options.runtime, native_to_address, &options.instance,
                          native_to_address, &options.adapter, native_to_address, &options.device))
        return NULL;
    wgf_context *context = NULL;
    wgf_status status = wgf_context_adopt(&options, &context);
    return finish_opening(context, status);
}

static PyObject *close_device(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    if (!native_to_queue(capsule, (void *)&queue)) return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    native_queue_close(queue);
    PyEval_RestoreThread(thread);
    Py_RETURN_NONE;
}

static PyObject *wait_for_all(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    return native_to_queue(capsule, (void *)&queue) && native_wait(queue, NULL) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *flush(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    if (!native_to_queue(capsule, (void *)&queue)) return NULL;
    PyThreadState *thread = native_enter(queue);
    native_queue_flush(queue);
    native_queue_poll(queue);
    native_leave(queue, thread, WGF_OK);
    return PyLong_FromVoidPtr(queue->context);
}

static PyObject *describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    if (!native_to_queue(capsule, (void *)&queue)) return NULL;
    const wgf_device_info *info = wgf_context_info(queue->context);
    const wgf_adapter *adapter = info->adapter;
    PyObject *names = PyList_New(info->adapter_count);
    for (uint32_t i = 0; names && i < info->adapter_count; i++) {
        PyObject *name = PyUnicode_FromFormat("%s", wgf_context_adapter(queue->context, i)->name);
        if (!name || PyList_SetItem(names, i, name) != 0) Py_CLEAR(names);
    }
    return Py_BuildValue("{ss ss ss ss ss sI ss sN sI sK sK sN}", "name", adapter->name, "vendor", adapter->vendor,
                         "architecture", adapter->architecture, "driver", adapter->driver, "backend", adapter->backend,
                         "kind", adapter->kind, "runtime", info->runtime, "runtime_path",
                         PyUnicode_DecodeFSDefault(info->runtime_path), "features", info->caps->features,
                         "max_buffer_bytes", (unsigned long long)info->caps->max_buffer_bytes, "max_binding_bytes",
                         (unsigned long long)info->caps->max_binding_bytes, "adapters", names);
}

static PyObject *count(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    if (!native_to_queue(capsule, (void *)&queue)) return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_stats stats = *wgf_context_stats(queue->context);
    native_leave(queue, thread, WGF_OK);
#define COUNT(name) #name, (unsigned long long)stats.name
    return Py_BuildValue("{sK sK sK sK sK sK sK sK sK}", COUNT(buffers), COUNT(buffer_bytes), COUNT(bind_groups),
                         COUNT(pipelines), COUNT(buffers_made), COUNT(bind_groups_made), COUNT(pipelines_made),
                         COUNT(passes), COUNT(dispatches));
#undef COUNT
}

static PyObject *add_tuning(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    const char *text = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&y#", native_to_queue, &queue, &text, &size)) return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_context_add_tuning(queue->context, text, (size_t)size);
    return native_leave(queue, thread, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *ignore_tuning(PyObject *Py_UNUSED(module), PyObject *capsule) {
    native_queue *queue = NULL;
    if (!native_to_queue(capsule, (void *)&queue)) return NULL;
    PyThreadState *thread = native_enter(queue);
    return native_leave(queue, thread, wgf_context_reset_tuning(queue->context, 0)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *limit_submissions(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    unsigned long long operations = 0;
    if (!PyArg_ParseTuple(arguments, "O&K", native_to_queue, &queue, &operations)) return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_context_limit_submissions(queue->context, operations);
    return native_leave(queue, thread, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *tuning_path(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    char path[PATH_MAX];
    return PyUnicode_DecodeFSDefault(wgf_cache_path("tuning.txt", path, &(wgf_error){0}) == WGF_OK ? path : "");
}

PyMethodDef native_device_functions[] = {
    {"open", open_device, METH_VARARGS, NULL},
    {"adopt", adopt_device, METH_VARARGS, NULL},
    {"close", close_device, METH_O, NULL},
    {"wait", wait_for_all, METH_O, NULL},
    {"flush", flush, METH_O, NULL},
    {"info", describe, METH_O, NULL},
    {"stats", count, METH_O, NULL},
    {"add_tuning", add_tuning, METH_VARARGS, NULL},
    {"ignore_tuning", ignore_tuning, METH_O, NULL},
    {"limit_submissions", limit_submissions, METH_VARARGS, NULL},
    {"tuning_path", tuning_path, METH_NOARGS, NULL},
    {0},
};
