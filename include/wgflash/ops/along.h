// The axis of [..., rows, columns] over which an operator combines values. To reach any axis of a dense tensor, call it
// `rows`, and fold the axes after it into `columns`.
#ifndef WGFLASH_OPS_ALONG_H
#define WGFLASH_OPS_ALONG_H

typedef enum wgf_along {
    WGF_ALONG_COLUMNS, // the last axis: each row on its own
    WGF_ALONG_ROWS,    // the one before it: each column on its own
} wgf_along;

#endif
