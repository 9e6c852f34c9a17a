"""Heat maps as pictures, and checks of whether they mean anything."""
