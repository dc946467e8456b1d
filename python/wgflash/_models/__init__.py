"""Whole models, from a folder or a Hugging Face name. Their libraries are imported only when one is opened."""
