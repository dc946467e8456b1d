// From an operator's name to a desc, a plan, a recorded list and a run.
#include "native.h"

#include "bridge/call.h"
#include "bridge/catalog.h"
#include "kernel/problem.h"

#include <wgflash/ops/copy.h>

enum { MOST_AXES = 64 }; // NumPy's. The bridge words the refusal of more than it takes

static PyObject *catalog(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    char *json = bridge_catalog();
    PyObject *text = json ? PyUnicode_FromString(json) : PyErr_NoMemory();
    free(json);
    return text;
}

// ---- Descs

static bool add_tensor(bridge_call *call, PyObject *tensor) {
    const char *name = NULL, *values = NULL;
    unsigned dtype = 0;
    PyObject *sizes = NULL;
    Py_ssize_t value_bytes = 0;
    if (!PyArg_ParseTuple(tensor, "sIO!z#", &name, &dtype, &PyTuple_Type, &sizes, &values, &value_bytes)) return false;
    uint32_t shape[MOST_AXES], rank = 0;
    for (; rank < PyTuple_Size(sizes) && rank < MOST_AXES; rank++) {
        size_t size = PyLong_AsSize_t(PyTuple_GetItem(sizes, rank));
        if (PyErr_Occurred()) return false;
        shape[rank] = size < UINT32_MAX ? (uint32_t)size : UINT32_MAX;
    }
    bridge_call_add_tensor(call, name, dtype, rank, shape, values);
    return true;
}

static PyObject *resolve_call(bridge_call *call, PyObject *tensors, PyObject *options) {
    for (Py_ssize_t i = 0; i < PyList_Size(tensors); i++) {
        if (!add_tensor(call, PyList_GetItem(tensors, i))) return NULL;
    }
    for (Py_ssize_t i = 0; i < PyList_Size(options); i++) {
        const char *name = NULL, *value = NULL;
        if (!PyArg_ParseTuple(PyList_GetItem(options, i), "ss", &name, &value)) return NULL;
        bridge_call_add_option(call, name, value);
    }
    wgf_status status = bridge_call_resolve(call);
    if (status != WGF_OK) return native_raise(status, bridge_call_error(call));
    const wgf_desc *desc = bridge_call_desc(call);
    return Py_BuildValue("y#s", desc, (Py_ssize_t)desc->size, bridge_call_tensors(call));
}

static PyObject *resolve(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *op = NULL;
    PyObject *tensors = NULL, *options = NULL;
    if (!PyArg_ParseTuple(arguments, "sO!O!", &op, &PyList_Type, &tensors, &PyList_Type, &options)) return NULL;
    bridge_call *call = bridge_call_create(op);
    PyObject *result = call ? resolve_call(call, tensors, options) : PyErr_NoMemory();
    bridge_call_release(call);
    return result;
}

static PyObject *clearing_desc(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned rows = 0, row_bytes = 0;
    if (!PyArg_ParseTuple(arguments, "II", &rows, &row_bytes)) return NULL;
    const wgf_desc *desc =
        WGF_COPY(.dtype = WGF_I32, .rows = rows, .columns = row_bytes / 4, .x_strides = {WGF_BROADCAST});
    return PyBytes_FromStringAndSize((const char *)desc, desc->size);
}

// ---- Plans

static PyObject *create_plan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    const char *desc = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(arguments, "O&y#", native_to_queue, &queue, &desc, &size)) return NULL;
    wgf_plan *plan = NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_plan_create(queue->context, (const wgf_desc *)desc, &plan);
    return native_leave(queue, thread, status) ? PyLong_FromVoidPtr(plan) : NULL;
}

static PyObject *release_plan(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_plan *plan = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_queue, &queue, native_to_address, &plan)) return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_plan_release(plan);
    native_leave(queue, thread, WGF_OK);
    Py_RETURN_NONE;
}

// ---- Lists

static bool add_step(native_queue *queue, wgf_list *list, PyObject *step) {
    wgf_plan *plan = NULL;
    PyObject *places = NULL;
    if (!PyArg_ParseTuple(step, "O&O!", native_to_address, &plan, &PyList_Type, &places)) return false;
    wgf_view views[WGF_MAX_SLOTS] = {0};
    for (Py_ssize_t i = 0; i < PyList_Size(places); i++) {
        unsigned char slot = 0;
        wgf_buffer *buffer = NULL;
        unsigned long long offset = 0;
        if (!PyArg_ParseTuple(PyList_GetItem(places, i), "bO&K", &slot, native_to_address, &buffer, &offset))
            return false;
        if (slot < WGF_MAX_SLOTS) views[slot] = wgf_view_at(buffer, offset);
    }
    PyThreadState *thread = native_enter(queue);
    return native_leave(queue, thread, wgf_list_add(list, plan, views, WGF_MAX_SLOTS));
}

// A failure is left to the poll that follows it, so waiting goes on until that comes.
static void note_ready(wgf_status status, const char *message, void *is_ready) {
    (void)message;
    *(bool *)is_ready = status == WGF_OK;
}

static void drop_list(native_queue *queue, wgf_list *list) {
    PyThreadState *thread = native_enter(queue);
    native_queue_flush(queue);
    wgf_list_release(list);
    native_leave(queue, thread, WGF_OK);
}

static PyObject *record(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    PyObject *steps = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O!", native_to_queue, &queue, &PyList_Type, &steps)) return NULL;
    wgf_list *list = NULL;
    PyThreadState *thread = native_enter(queue);
    bool is_sound = native_leave(queue, thread, wgf_list_create(queue->context, &list)), is_ready = false;
    for (Py_ssize_t i = 0; is_sound && i < PyList_Size(steps); i++)
        is_sound = add_step(queue, list, PyList_GetItem(steps, i));

    unsigned long long own_bytes = 0;
    if (is_sound) {
        thread = native_enter(queue);
        uint64_t before = wgf_context_stats(queue->context)->buffer_bytes;
        wgf_status status = wgf_list_finish(list, note_ready, &is_ready);
        own_bytes = wgf_context_stats(queue->context)->buffer_bytes - before;
        is_sound = native_leave(queue, thread, status) && native_wait(queue, &is_ready);
    }
    if (is_sound) return Py_BuildValue("NK", PyLong_FromVoidPtr(list), own_bytes);
    drop_list(queue, list);
    return NULL;
}

static PyObject *release_list(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_list *list = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_queue, &queue, native_to_address, &list)) return NULL;
    drop_list(queue, list);
    Py_RETURN_NONE;
}

static PyObject *run(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_list *list = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_queue, &queue, native_to_address, &list)) return NULL;
    while (!native_queue_push(queue, list)) {
        PyThreadState *thread = native_enter(queue);
        native_queue_flush(queue);
        native_leave(queue, thread, WGF_OK);
    }
    Py_RETURN_NONE;
}

PyMethodDef native_call_functions[] = {
    {"catalog", catalog, METH_NOARGS, NULL},
    {"resolve", resolve, METH_VARARGS, NULL},
    {"clearing_desc", clearing_desc, METH_VARARGS, NULL},
    {"create_plan", create_plan, METH_VARARGS, NULL},
    {"release_plan", release_plan, METH_VARARGS, NULL},
    {"record", record, METH_VARARGS, NULL},
    {"release_list", release_list, METH_VARARGS, NULL},
    {"run", run, METH_VARARGS, NULL},
    {0},
};
