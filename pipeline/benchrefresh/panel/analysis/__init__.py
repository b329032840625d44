"""What a panel's votes say: the hard subset, and how far it can be trusted. Arrays in, figures out."""
