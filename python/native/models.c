// Configuring, making and releasing the models of wgflash/models.h. To Python a config is opaque bytes.
#include "native.h"

#include <string.h>
#include <wgflash/models.h>

// ---- Lists of tuples. What they point to lasts as long as the list does

typedef bool (*item_reader)(PyObject *tuple, void *item);

static bool read_setting(PyObject *tuple, void *item) {
    wgf_setting *setting = item;
    return PyArg_ParseTuple(tuple, "szd", &setting->name, &setting->text, &setting->number);
}

static bool read_weight(PyObject *tuple, void *item) {
    wgf_weight *weight = item;
    Py_ssize_t shape_bytes = 0, bytes = 0;
    if (!PyArg_ParseTuple(tuple, "ssy#y#", &weight->name, &weight->dtype, &weight->shape, &shape_bytes, &weight->data,
                          &bytes))
        return false;
    weight->rank = (uint64_t)shape_bytes / sizeof *weight->shape;
    weight->bytes = (uint64_t)bytes;
    return true;
}

// An array for free(), or NULL with an exception set.
static void *read_list(PyObject *list, item_reader read, size_t item_size, size_t *count) {
    if (PyList_Size(list) < 0) return NULL;
    *count = (size_t)PyList_Size(list);
    char *items = calloc(*count + 1, item_size);
    if (!items) return PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++) {
        if (read(PyList_GetItem(list, (Py_ssize_t)i), items + i * item_size)) continue;
        free(items);
        return NULL;
    }
    return items;
}

// ---- Configs

typedef union any_config {
    wgf_encoder_config encoder;
    wgf_decoder_config decoder;
} any_config;

// A converter for "O&". Empty bytes leave the config as it is.
static int to_config(PyObject *bytes, void *config) {
    if (PyBytes_Size(bytes) == sizeof(any_config)) memcpy(config, PyBytes_AsString(bytes), sizeof(any_config));
    return !PyErr_Occurred();
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *part = NULL;
    any_config config = {.decoder = {0}};
    PyObject *list = NULL;
    if (!PyArg_ParseTuple(arguments, "sO&O", &part, to_config, &config, &list)) return NULL;
    size_t count = 0;
    wgf_setting *settings = read_list(list, read_setting, sizeof *settings, &count);
    if (!settings) return NULL;
    wgf_encoder_config *encoder = &config.encoder;
    wgf_decoder_config *decoder = &config.decoder;
    bool decodes = strcmp(part, "decoder") == 0;
    wgf_error error;
    if (decodes) {
        decoder->size = sizeof *decoder;
        error.status = wgf_decoder_configure(decoder, settings, count, error.message, sizeof error.message);
    } else {
        encoder->size = sizeof *encoder;
        error.status = (strcmp(part, "pooling") == 0 ? wgf_encoder_configure_pooling : wgf_encoder_configure)(
            encoder, settings, count, error.message, sizeof error.message);
    }
    free(settings);
    if (error.status != WGF_OK) return native_raise(error.status, error.message);
    return Py_BuildValue("y#II", (const char *)&config, (Py_ssize_t)sizeof config,
                         decodes ? decoder->max_positions : encoder->max_positions,
                         decodes ? decoder->width : encoder->width);
}

// ---- Models

static PyObject *create_encoder(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    any_config any = {.decoder = {0}};
    wgf_encoder_config *config = &any.encoder;
    PyObject *list = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&OIII", native_to_queue, &queue, to_config, &any, &list, &config->normalize,
                          &config->dtype, &config->batch_tokens))
        return NULL;
    size_t count = 0;
    wgf_weight *weights = read_list(list, read_weight, sizeof *weights, &count);
    if (!weights) return NULL;
    wgf_encoder *encoder = NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_encoder_create(queue->context, config, weights, count, &encoder);
    free(weights);
    if (!native_leave(queue, thread, status)) return NULL;
    return Py_BuildValue("NI", PyLong_FromVoidPtr(encoder), wgf_encoder_describe(encoder)->batch_tokens);
}

static PyObject *create_decoder(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    any_config any = {.decoder = {0}};
    wgf_decoder_config *config = &any.decoder;
    PyObject *list = NULL;
    uint32_t weight_bits = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&OIIIIIII", native_to_queue, &queue, to_config, &any, &list, &config->dtype,
                          &weight_bits, &config->cache_dtype, &config->context_length, &config->cache_tokens,
                          &config->max_sequences, &config->batch_tokens))
        return NULL;
    if (weight_bits) config->weight_format = weight_bits == 8 ? WGF_BLOCKS_Q8_0 : WGF_BLOCKS_Q4_0;
    size_t count = 0;
    wgf_weight *weights = read_list(list, read_weight, sizeof *weights, &count);
    if (!weights) return NULL;
    wgf_decoder *decoder = NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_status status = wgf_decoder_create(queue->context, config, weights, count, &decoder);
    free(weights);
    if (!native_leave(queue, thread, status)) return NULL;
    return Py_BuildValue("NI", PyLong_FromVoidPtr(decoder), wgf_decoder_describe(decoder)->context_length);
}

static PyObject *release(PyObject *arguments, bool decodes) {
    native_queue *queue = NULL;
    void *model = NULL;
    if (!PyArg_ParseTuple(arguments, "O&O&", native_to_queue, &queue, native_to_address, &model)) return NULL;
    PyThreadState *thread = native_enter(queue);
    decodes ? wgf_decoder_release(model) : wgf_encoder_release(model);
    native_leave(queue, thread, WGF_OK);
    Py_RETURN_NONE;
}

static PyObject *release_encoder(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return release(arguments, false);
}

static PyObject *release_decoder(PyObject *Py_UNUSED(module), PyObject *arguments) {
    return release(arguments, true);
}

PyMethodDef native_model_functions[] = {
    {"configure", configure, METH_VARARGS, NULL},
    {"create_encoder", create_encoder, METH_VARARGS, NULL},
    {"create_decoder", create_decoder, METH_VARARGS, NULL},
    {"release_encoder", release_encoder, METH_VARARGS, NULL},
    {"release_decoder", release_decoder, METH_VARARGS, NULL},
    {0},
};
