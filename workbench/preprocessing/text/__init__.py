"""Tokenization, stemming, term counting and sentence embeddings."""
