"""A trained model at work: restoring it, scoring and explaining images, and exporting it."""
