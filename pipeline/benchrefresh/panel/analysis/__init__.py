"""What a panel's votes say: scores, redundancy and saturation. Arrays in, figures out."""
