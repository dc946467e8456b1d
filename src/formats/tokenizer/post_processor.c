// The special tokens that go before and after a single text.
#include "formats/tokenizer/stages.h"

static wgf_status add_id(const json_t *id, const char *name, wgf_ids *ids, wgf_error *error) {
    if (!wgf_json_is_count(id)) return wgf_json_refuse(name, id, "a whole number", error);
    return wgf_ids_add(ids, (int32_t)json_integer_value(id)) ? WGF_OK : wgf_fail_memory(error);
}

wgf_status wgf_bert_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error) {
    WGF_TRY(add_id(json_array_get(json_object_get(json, "cls"), 1), "cls[1]", &processor->before, error));
    return add_id(json_array_get(json_object_get(json, "sep"), 1), "sep[1]", &processor->after, error);
}

static wgf_status add_special_token(const json_t *json, const json_t *token, wgf_ids *ids, wgf_error *error) {
    const char *name = "";
    WGF_TRY(wgf_json_text(token, "id", &name, error));
    const json_t *list = json_object_get(json_object_get(json_object_get(json, "special_tokens"), name), "ids");
    if (!json_is_array(list)) return wgf_fail(error, WGF_INVALID, "special_tokens has no ids for \"%.100s\"", name);
    for (size_t i = 0; i < json_array_size(list); i++)
        WGF_TRY(add_id(json_array_get(list, i), "an id in special_tokens", ids, error));
    return WGF_OK;
}

wgf_status wgf_template_processing_read(const json_t *json, wgf_post_processor *processor, wgf_error *error) {
    const json_t *single = json_object_get(json, "single");
    size_t sequences = 0;
    for (size_t i = 0; i < json_array_size(single); i++) {
        const json_t *sequence = json_object_get(json_array_get(single, i), "Sequence");
        const json_t *token = json_object_get(json_array_get(single, i), "SpecialToken");
        uint32_t type = 0;
        WGF_TRY(wgf_json_count(sequence ? sequence : token, "type_id", &type, error));
        if (type != 0)
            return wgf_fail(error, WGF_UNSUPPORTED, "single[%zu] has type_id %u; wgflash supports only 0", i, type);
        if (sequence) {
            sequences++;
        } else {
            WGF_TRY(add_special_token(json, token, sequences == 0 ? &processor->before : &processor->after, error));
        }
    }
    return sequences == 1 ? WGF_OK : wgf_json_refuse("single", single, "a list with one Sequence", error);
}
