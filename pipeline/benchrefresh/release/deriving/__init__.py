"""What is worked out from a release's stored votes."""
