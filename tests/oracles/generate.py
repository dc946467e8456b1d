"""generate.py MODEL: reads {"prompts", "chat", "max_tokens", "text"}, and prints what transformers gives in f32.

That is the greedy reply to each prompt, with the lead of each token over the next best, and the text's perplexity.
"""

import json
import sys

import torch
import transformers

job = json.load(sys.stdin)
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32).eval()


def reply_to(prompt):
    if job["chat"]:
        messages = [{"role": "user", "content": prompt}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    given = tokenizer(prompt, add_special_tokens=not job["chat"], return_tensors="pt")
    made = model.generate(
        **given, max_new_tokens=job["max_tokens"], do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    ids = made.sequences[0, given.input_ids.shape[1] :].tolist()
    text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    leads = [-float(logits[0].topk(2).values.diff()) for logits in made.logits]
    return {"prompt_ids": given.input_ids[0].tolist(), "ids": ids, "text": text, "leads": leads}


with torch.no_grad():
    scored = tokenizer(job["text"], return_tensors="pt").input_ids
    perplexity = float(model(scored, labels=scored).loss.exp())
    print(json.dumps({"replies": [reply_to(prompt) for prompt in job["prompts"]], "perplexity": perplexity}))
