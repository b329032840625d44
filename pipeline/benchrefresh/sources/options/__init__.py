"""What option texts mean: which are the same answer, and which lean on their neighbours."""
