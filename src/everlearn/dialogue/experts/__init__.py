"""The default dialogue method: a router, and one small expert for each skill."""
