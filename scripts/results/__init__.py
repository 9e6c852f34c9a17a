"""The measured accuracies in docs/results.md."""
