"""Finding the copies of a radiograph in a set."""
