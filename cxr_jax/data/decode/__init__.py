"""From the bytes of a file, or from an array, to brightness."""
