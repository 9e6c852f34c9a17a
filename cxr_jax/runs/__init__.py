"""What a run leaves on disk: its folder, its stored split and its checkpoints."""
