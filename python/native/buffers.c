// Buffers, and moving their bytes.
#include "native.h"

static PyObject *create_buffer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    unsigned long long size = 0;
    if (!PyArg_ParseTuple(arguments, "O&K", native_to_queue, &queue, &size)) return NULL;
    wgf_buffer *buffer = NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_buffer_create(queue->context, size, &buffer);
    return native_leave(queue, thread, status) ? PyLong_FromVoidPtr(buffer) : NULL;
}

static PyObject *release_buffer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_buffer *buffer = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_queue, &queue, native_to_address, &buffer)) return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_buffer_release(queue->context, buffer);
    native_leave(queue, thread, WGF_OK);
    Py_RETURN_NONE;
}

// WebGPU writes whole words. Python writes only to the start of a buffer that holds nothing else, so zeros may follow.
static wgf_status write_padded(wgf_context *context, wgf_view to, const char *data, size_t size) {
    char last[4] = {0};
    size_t whole = size - size % sizeof last;
    WGF_TRY(wgf_write(context, to, data, whole));
    if (whole == size) return WGF_OK;
    memcpy(last, data + whole, size - whole);
    return wgf_write(context, wgf_view_at(to.buffer, to.offset + whole), last, sizeof last);
}

static PyObject *transfer(PyObject *arguments, bool reads) {
    native_queue *queue = NULL;
    wgf_buffer *buffer = NULL;
    unsigned long long offset = 0;
    Py_buffer host;
    if (!PyArg_ParseTuple(arguments, reads ? "O&O&Kw*" : "O&O&Ky*", native_to_queue, &queue, native_to_address, &buffer,
                          &offset, &host))
        return NULL;
    wgf_view view = wgf_view_at(buffer, offset);
    PyThreadState *thread = native_enter(queue);
    native_queue_flush(queue);
    wgf_status status = reads ? wgf_read(queue->context, view, host.buf, (size_t)host.len, NULL, NULL)
                              : write_padded(queue->context, view, host.buf, (size_t)host.len);
    bool succeeded = native_leave(queue, thread, status);
    PyBuffer_Release(&host);
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static PyObject *write_buffer(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return transfer(arguments, false);
}

static PyObject *start_read(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return transfer(arguments, true);
}

PyMethodDef native_buffer_functions[] = {
    {"create_buffer", create_buffer, METH_VARARGS, NULL},
    {"release_buffer", release_buffer, METH_VARARGS, NULL},
    {"write", write_buffer, METH_VARARGS, NULL},
    {"start_read", start_read, METH_VARARGS, NULL},
    {0},
};
