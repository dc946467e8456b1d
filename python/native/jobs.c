// Running the models. Their callbacks come from whichever thread polls, without the GIL, so results gather in a job
// and Python fetches them.
#include "native.h"

#include <stdatomic.h>
#include <string.h>
#include <wgflash/models.h>

static const char CAPSULE_NAME[] = "wgflash.reply";

// Python may be interrupted and lose interest first, so the last of it and the model frees a job. The context's lock
// guards the rest.
typedef struct job {
    atomic_int owners;
    bool has_news, has_ended;
    wgf_error outcome;
    uint32_t ending; // a wgf_ending
    size_t count;    // of a reply's tokens
    int32_t words[]; // those; or an encoder's arrays
} job;

static job *create_job(size_t bytes) {
    job *work = calloc(1, sizeof *work + bytes);
    if (!work) return (job *)PyErr_NoMemory();
    atomic_init(&work->owners, 2);
    return work;
}

static void let_go(job *work) {
    if (atomic_fetch_sub(&work->owners, 1) == 1) free(work);
}

static void on_done(wgf_status status, const char *message, void *user) {
    job *work = user;
    wgf_error_set(&work->outcome, status, "%s", message);
    work->has_news = work->has_ended = true;
    let_go(work);
}

// ---- The encoder

// A run that was interrupted goes on, and must end before the next starts.
static bool start_encoding(native_queue *queue, wgf_encoder *encoder, const int32_t *ids, const uint32_t *starts,
                           uint32_t count, job *work) {
    for (;;) {
        PyThreadState *thread = native_enter(queue);
        wgf_status status = wgf_encoder_run(encoder, ids, starts, count, (float *)work->words, on_done, work);
        if (status != WGF_PENDING) return native_leave(queue, thread, status);
        native_leave(queue, thread, WGF_OK);
        if (!native_wait(queue, NULL)) return false;
    }
}

static PyObject *encode(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_encoder *encoder = NULL;
    const char *ids = NULL, *starts = NULL;
    Py_ssize_t id_bytes = 0, start_bytes = 0, width = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&y#y#n", native_to_queue, &queue, native_to_address, &encoder, &ids, &id_bytes,
                          &starts, &start_bytes, &width))
        return NULL;
    Py_ssize_t count = start_bytes / 4 - 1, result_bytes = count * width * 4;
    job *work = create_job((size_t)(result_bytes + id_bytes + start_bytes));
    if (!work) return NULL;
    char *results = (char *)work->words;
    const int32_t *own_ids = memcpy(results + result_bytes, ids, (size_t)id_bytes);
    const uint32_t *own_starts = memcpy(results + result_bytes + id_bytes, starts, (size_t)start_bytes);
    if (!start_encoding(queue, encoder, own_ids, own_starts, (uint32_t)count, work)) {
        free(work);
        return NULL;
    }
    PyObject *embeddings = NULL;
    if (native_wait(queue, &work->has_ended)) {
        embeddings = work->outcome.status == WGF_OK ? PyBytes_FromStringAndSize(results, result_bytes)
                                                    : native_raise(work->outcome.status, work->outcome.message);
    }
    let_go(work);
    return embeddings;
}

// ---- The decoder

static void on_token(int32_t id, uint32_t ending, void *user) {
    job *work = user;
    work->words[work->count++] = id;
    work->ending = ending;
    work->has_news = true;
}

static void drop_capsule(PyObject *capsule) {
    let_go(PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static PyObject *start_reply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_decoder *decoder = NULL;
    wgf_request request = {.size = sizeof request, .on_token = on_token, .on_done = on_done};
    Py_ssize_t prompt_bytes = 0, stop_bytes = 0;
    unsigned long long seed = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&y#y#IffIK", native_to_queue, &queue, native_to_address, &decoder,
                          &request.prompt, &prompt_bytes, &request.stop_ids, &stop_bytes, &request.max_tokens,
                          &request.temperature, &request.top_p, &request.top_k, &seed))
        return NULL;
    request.prompt_length = (uint32_t)(prompt_bytes / 4);
    request.stop_count = (uint32_t)(stop_bytes / 4);
    request.seed = seed;
    job *work = request.user = create_job(request.max_tokens * sizeof(int32_t));
    if (!work) return NULL;
    uint64_t ticket = 0;
    PyThreadState *thread = native_enter(queue);
    if (!native_leave(queue, thread, wgf_decoder_add(decoder, &request, &ticket))) {
        free(work);
        return NULL;
    }
    return Py_BuildValue("NK", PyCapsule_New(work, CAPSULE_NAME, drop_capsule), (unsigned long long)ticket);
}

static PyObject *await_tokens(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    PyObject *capsule = NULL;
    Py_ssize_t known = 0;
    if (!PyArg_ParseTuple(arguments, "O&On", native_to_queue, &queue, &capsule, &known)) return NULL;
    job *work = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    if (!work || !native_wait(queue, &work->has_news)) return NULL;
    PyThreadState *thread = native_enter(queue);
    Py_ssize_t count = (Py_ssize_t)work->count;
    uint32_t ending = work->ending;
    work->has_news = work->has_ended;
    wgf_status status = wgf_context_set_error(queue->context, work->outcome.status, work->outcome.message);
    if (!native_leave(queue, thread, status)) return NULL;
    return Py_BuildValue("y#I", (const char *)(work->words + known), (count - known) * 4, ending);
}

static PyObject *cancel_reply(PyObject *Py_UNUSED(module), PyObject *arguments) {
    native_queue *queue = NULL;
    wgf_decoder *decoder = NULL;
    unsigned long long ticket = 0;
    if (!PyArg_ParseTuple(arguments, "O&O&K", native_to_queue, &queue, native_to_address, &decoder, &ticket))
        return NULL;
    PyThreadState *thread = native_enter(queue);
    wgf_decoder_cancel(decoder, ticket);
    native_leave(queue, thread, WGF_OK);
    Py_RETURN_NONE;
}

PyMethodDef native_job_functions[] = {
    {"encode", encode, METH_VARARGS, NULL},
    {"start_reply", start_reply, METH_VARARGS, NULL},
    {"await_tokens", await_tokens, METH_VARARGS, NULL},
    {"cancel_reply", cancel_reply, METH_VARARGS, NULL},
    {0},
};
