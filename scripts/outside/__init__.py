"""How the recipes hold at other hospitals, as docs/results.md gives it."""
