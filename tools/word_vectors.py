"""Make the shipped table of class-name vectors from the token embeddings of five public models.

Run it in an environment of its own, since huggingface_hub is no dependency of the project:

    pip install huggingface_hub numpy safetensors "tokenizers<1"
    PYTHONPATH=src python tools/word_vectors.py
"""

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer

from oodrepro.data.class_names import CLASS_NAMES
from oodrepro.data.word_vectors import SHIPPED_TABLE

# Each model, and the name of its matrix of token embeddings.
MODELS = {
    "distilbert/distilbert-base-uncased": "distilbert.embeddings.word_embeddings.weight",
    "FacebookAI/roberta-base": "roberta.embeddings.word_embeddings.weight",
    "distilbert/distilgpt2": "transformer.wte.weight",
    "google-t5/t5-small": "shared.weight",
    "sentence-transformers/all-MiniLM-L6-v2": "embeddings.word_embeddings.weight",
}


def embed(model: str, matrix: str, names: list[str]) -> NDArray[np.float64]:
    """The mean over a name's words of the mean over each word's tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.no_padding()
    with safe_open(hf_hub_download(model, "model.safetensors"), framework="numpy") as weights:
        embeddings = weights.get_tensor(matrix)

    def word_vector(word: str) -> NDArray[np.float64]:
        # Byte-level tokenizers know a whole word by the space before it.
        tokens = tokenizer.encode(f" {word}", add_special_tokens=False).ids
        return np.asarray(embeddings[tokens].mean(axis=0), np.float64)

    return np.stack([np.mean([word_vector(w) for w in name.split()], axis=0) for name in names])


def reduce(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Centre n vectors and rotate them into the n - 1 dimensions that they span.

    Every angle between the centred vectors is kept, and every distance up to one common scale.
    """
    left, lengths, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    rotated = (left * lengths)[:, :-1]
    return np.asarray(rotated / np.linalg.norm(rotated, axis=1).mean())


def main() -> None:
    names = sorted({name for names in CLASS_NAMES.values() for name in names})
    vectors = np.stack([reduce(embed(model, matrix, names)) for model, matrix in MODELS.items()])
    np.savez_compressed(
        SHIPPED_TABLE, names=names, models=list(MODELS), vectors=vectors.astype(np.float16)
    )
    print(f"{SHIPPED_TABLE}: {vectors.shape}, {SHIPPED_TABLE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
