"""Image classifiers of timm and transformers, from the Hugging Face hub or a folder."""
