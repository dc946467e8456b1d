// Classes of characters, as Hugging Face's `tokenizers` draws them.
#ifndef WGF_FORMATS_TOKENIZER_UNICODE_H
#define WGF_FORMATS_TOKENIZER_UNICODE_H

#include <stdbool.h>
#include <stdint.h>

bool wgf_is_space(int32_t code_point);

// Control, format and private-use characters.
bool wgf_is_control(int32_t code_point);

// Marks that take no room of their own.
bool wgf_is_accent(int32_t code_point);

// With all of ASCII's symbols.
bool wgf_is_punctuation(int32_t code_point);

bool wgf_is_ideograph(int32_t code_point);
bool wgf_is_word_character(int32_t code_point);

#endif
