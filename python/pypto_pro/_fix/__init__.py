"""`check --fix` and `--diff`. The core chooses the cures (src/check/cures); this puts them in, and tries them."""
