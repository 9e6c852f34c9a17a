"""What a SOURCE lists: folders, manifests, named sets and their downloads."""
