// A case's attributes, read into the fields of a struct.
#ifndef WGF_LAB_ATTRS_H
#define WGF_LAB_ATTRS_H

#include "kernel/field.h"
#include "lab/case.h"

// Each attribute must name one of `fields`, and lie in its range.
wgf_status lab_read_attrs(const lab_case *source, const wgf_field *fields, void *target, wgf_error *error);

// Refuses an attribute that is not 0, and that `desc` no longer agrees with.
wgf_status lab_confirm_attrs(const lab_case *source, const wgf_field *fields, const void *desc, wgf_error *error);

// Refuses a stated 0 that makes sense as a value, but that `settled`, a checked desc, has replaced with its default.
wgf_status lab_refuse_lost_zeros(const lab_case *source, const wgf_field *fields, const void *settled,
                                 wgf_error *error);

#endif
