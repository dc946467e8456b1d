#include "queue.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// Waking a thread costs its waker a system call. So while calls keep coming, the submitter stays awake and looks at
// the queue after each nap; it sleeps once that many naps have brought nothing.
enum { NAP_NANOSECONDS = 50000, IDLE_NAPS = 20 };

static void note_failure(native_queue *queue, wgf_status status) {
    if (status == WGF_OK || status == WGF_PENDING || queue->late.status != WGF_OK) return;
    wgf_error_set(&queue->late, status, "%s", wgf_context_error(queue->context));
}

bool native_queue_poll(native_queue *queue) {
    wgf_status status = wgf_poll(queue->context);
    note_failure(queue, status);
    return status == WGF_PENDING;
}

void native_queue_flush(native_queue *queue) {
    wgf_list *lists[NATIVE_QUEUE_ROOM];
    pthread_mutex_lock(&queue->waiting_lock);
    size_t count = queue->count;
    memcpy((void *)lists, (void *)queue->waiting, count * sizeof(wgf_list *));
    queue->count = 0;
    pthread_mutex_unlock(&queue->waiting_lock);
    if (count == 0) return;
    note_failure(queue, wgf_lists_submit(queue->context, lists, count));
    native_queue_poll(queue); // lets the runtime recycle what earlier submissions used
}

bool native_queue_push(native_queue *queue, wgf_list *list) {
    pthread_mutex_lock(&queue->waiting_lock);
    bool has_room = queue->count < NATIVE_QUEUE_ROOM, must_wake = queue->is_asleep;
    if (has_room) queue->waiting[queue->count++] = list;
    queue->is_asleep = false;
    pthread_mutex_unlock(&queue->waiting_lock);
    if (must_wake) pthread_cond_signal(&queue->wake);
    return has_room;
}

static void *submit_until_closed(void *user) {
    native_queue *queue = user;
    for (int idle_naps = IDLE_NAPS;;) {
        pthread_mutex_lock(&queue->waiting_lock);
        queue->is_asleep = queue->count == 0 && idle_naps >= IDLE_NAPS;
        for (; queue->is_asleep && !queue->is_closing; idle_naps = 0)
            pthread_cond_wait(&queue->wake, &queue->waiting_lock);
        bool has_work = queue->count > 0, is_closing = queue->is_closing;
        pthread_mutex_unlock(&queue->waiting_lock);
        if (is_closing) return NULL;
        if (has_work) {
            pthread_mutex_lock(&queue->context_lock);
            native_queue_flush(queue);
            pthread_mutex_unlock(&queue->context_lock);
        }
        idle_naps = has_work ? 0 : idle_naps + 1;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
}

native_queue *native_queue_create(wgf_context *context) {
    native_queue *queue = malloc(sizeof *queue);
    if (!queue) return NULL;
    *queue = (native_queue){.context_lock = PTHREAD_MUTEX_INITIALIZER,
                            .context = context,
                            .waiting_lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER};
    // The thread inherits this mask, which leaves signals to the program's own threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&queue->submitter, NULL, submit_until_closed, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!failure) return queue;
    free(queue);
    return NULL;
}

void native_queue_close(native_queue *queue) {
    pthread_mutex_lock(&queue->waiting_lock);
    queue->is_closing = true;
    pthread_mutex_unlock(&queue->waiting_lock);
    pthread_cond_signal(&queue->wake);
    pthread_join(queue->submitter, NULL);
    wgf_context_release(queue->context);
    queue->context = NULL;
}
