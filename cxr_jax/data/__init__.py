"""From a SOURCE to batches: decoding, manifests, named sets, splits and augmentation."""
