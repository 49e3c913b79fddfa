"""Results side by side, with the papers' figures and analyses."""
