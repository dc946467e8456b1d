// What the fronts derive their functions and types from: every operator's slots and fields.
#ifndef WGF_BRIDGE_CATALOG_H
#define WGF_BRIDGE_CATALOG_H

// JSON, to be freed by the caller; NULL if the host is out of memory.
//   {"dtypes": [{"name": "f32", "number": 1, "bits": 32}, ...],
//    "operators": [{"name": "softmax", "inputs": ["x", ...], "outputs": ["out"],
//                   "options": [{"name": "scale", "type": "float"}, {"name": "dtype", "type": "enum", "choices":
//                   [...]},
//                               {"name": "rows", "type": "size"}, {"name": "log", "type": "flag"}, ...]}, ...]}
// Tensors are in the order of their slots. Fields that only repeat what an input shows (with_<input>, <input>_dtype)
// are left out, and so are strides and `reserved`. A size that the tensors settle need not be given, and must agree
// with them if it is.
char *bridge_catalog(void);

#endif
