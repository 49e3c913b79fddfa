"""The papers' streams, and the runner that scores any method on them."""
