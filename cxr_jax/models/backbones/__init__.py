"""Backbones: from normalised images (N, H, W, 3) to a feature map. One architecture a file."""
