// BERT's clean-up of text. That of @huggingface/tokenizers departs from the `tokenizers` that models are trained with:
// it misses ideographs beyond U+FFFF, gives a final sigma its own form, and follows the browser's version of Unicode.
import type { JsonObject } from "./json.js";
import { flagIn } from "./json.js";

// `tokenizers` takes marks and format characters from Unicode 8, and treats these later ones as letters.
const AFTER_UNICODE_8 = String.raw`[
  \u07FD \u0890-\u08E2 \u09FE \u0AFA-\u0AFF \u0B55 \u0C04-\u0C3C \u0D00 \u0D3B\u0D3C \u0D81 \u0EBA \u0ECE \u180F-\u1886
  \u1ABF-\u1ACE \u1DF6-\u1DFB \uA82C \uA8C5 \uA8FF \uA9BD \u{10D24}-\u{10F85} \u{11070}-\u{11074} \u{110C2}-\u{110CD}
  \u{111C9} \u{111CF} \u{1123E}-\u{11241} \u{1133B} \u{11438}-\u{1145E} \u{1182F}-\u{13455} \u{16F4F} \u{16FE4}
  \u{1CF00}-\u{1CF46} \u{1E000}-\u{1E4EF} \u{1E944}-\u{1E94A}
]`.replace(/\s/g, "");

const CONTROLS = new RegExp(String.raw`(?![\t\n\r])[\p{Cc}\p{Co}\p{Cs}\uFFFD]|(?=\p{Cf})(?!${AFTER_UNICODE_8}).`, "gu");
// The two that are named were accents then, and are spacing marks now.
const ACCENTS = new RegExp(String.raw`[\u1734\u{1171E}]|(?=\p{Mn})(?!${AFTER_UNICODE_8}).`, "gu");

// Those of the original BERT, which stop at Extension E; `tokenizers` starts that block 256 late.
const LATER_IDEOGRAPHS = String.raw`\u{20000}-\u{2A6DF}\u{2A700}-\u{2B81F}\u{2B920}-\u{2CEAF}\u{2F800}-\u{2FA1F}`;
const IDEOGRAPHS = new RegExp(String.raw`[\u3400-\u4DBF\u4E00-\u9FFF\uF900-\uFAFF${LATER_IDEOGRAPHS}]`, "gu");

/** A letter at a time, whatever stands round it. */
export function lowercase(text: string): string {
  return text.replaceAll("Σ", "σ").toLowerCase();
}

export function bertNormalizer(json: JsonObject): (text: string) => string {
  const cleans = flagIn(json, "clean_text") ?? true;
  const splitsIdeographs = flagIn(json, "handle_chinese_chars") ?? true;
  const lowers = flagIn(json, "lowercase") ?? true;
  const stripsAccents = flagIn(json, "strip_accents") ?? lowers;
  return (text) => {
    if (cleans) text = text.replace(CONTROLS, "").replace(/\p{White_Space}/gu, " ");
    if (splitsIdeographs) text = text.replace(IDEOGRAPHS, " $& ");
    if (stripsAccents) text = text.normalize("NFD").replace(ACCENTS, "");
    return lowers ? lowercase(text) : text;
  };
}
