// A context, and the lists that wait to run on it.
//
// A submission costs more host time than all the rest of a call. So a call only queues its list, and a thread of the
// queue's own submits what has gathered, in one pass. Nothing here knows of Python.
#ifndef WGF_PYTHON_QUEUE_H
#define WGF_PYTHON_QUEUE_H

#include "base/error.h"

#include <pthread.h>
#include <stdbool.h>

enum { NATIVE_QUEUE_ROOM = 256 };

typedef struct native_queue {
    pthread_mutex_t context_lock; // guards the next two, and is taken before waiting_lock
    wgf_context *context;         // NULL once closed
    wgf_error late;               // the first failure that no caller has been told of

    pthread_mutex_t waiting_lock; // guards the next four
    wgf_list *waiting[NATIVE_QUEUE_ROOM];
    size_t count;
    bool is_asleep, is_closing;
    pthread_cond_t wake;
    pthread_t submitter;
} native_queue;

// Takes over the context, unless it returns NULL for lack of memory or threads.
native_queue *native_queue_create(wgf_context *context);

// Ends the thread and releases the context. What is left is plain memory, for free().
void native_queue_close(native_queue *queue);

// Needs no lock and never waits for the context. False if the queue is full.
bool native_queue_push(native_queue *queue, wgf_list *list);

// These need context_lock. Flush before whatever could tell that a list has not been submitted.
void native_queue_flush(native_queue *queue);

// Says whether work is under way. A failure goes to `late`.
bool native_queue_poll(native_queue *queue);

#endif
