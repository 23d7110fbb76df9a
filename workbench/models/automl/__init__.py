"""The `auto` model: a portfolio of diverse models, tried fastest first and blended on their out-of-fold scores."""
