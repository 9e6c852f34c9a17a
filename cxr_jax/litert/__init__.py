"""An export that predicts without JAX or TensorFlow: how it is made, and what runs it."""
