"""The reply store, and the packs that share it."""
