"""The measurements of several findings and of fine-tuning."""
