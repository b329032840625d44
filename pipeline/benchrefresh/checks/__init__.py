"""What lint looks for."""
