"""What a release ships so that other harnesses can measure as this one does, and the check that they do."""
