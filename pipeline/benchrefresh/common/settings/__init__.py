"""params.yaml and the panel files: their keys, and reading them with messages that say what to mend."""
