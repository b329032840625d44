"""What only report.html shows."""
