"""The attention functions of FlashAttention 2 and PyTorch, on the operators."""
