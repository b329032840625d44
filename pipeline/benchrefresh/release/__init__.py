"""The release folder and the files in it."""
