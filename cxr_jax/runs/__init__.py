"""What a run leaves on disk, and the classifier that is restored from it."""
