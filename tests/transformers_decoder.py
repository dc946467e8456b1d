"""Saves a random model with transformers in the folder given, and prints its greedy reply and that text's scores."""

import json
import sys

import torch
import transformers

job = json.load(sys.stdin)
torch.manual_seed(0)
model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**job["config"])).eval()
with torch.no_grad():
    for name, values in model.named_parameters():  # its own biases are 0, and its matrices too small to matter
        values.normal_(1 if values.ndim == 1 and name.endswith("weight") else 0, 0.2)
    model.save_pretrained(sys.argv[1])
    ids = job["prompt"]
    for _ in range(job["max_tokens"]):
        rows = model(torch.tensor([ids])).logits[0].log_softmax(1)
        ids = [*ids, int(rows[-1].argmax())]
print(json.dumps({"ids": ids[len(job["prompt"]) :], "scores": rows[range(len(rows)), ids[1:]].tolist()}))
