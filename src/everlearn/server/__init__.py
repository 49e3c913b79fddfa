"""`everlearn serve`. One process speaks HTTP, and child processes hold the bot."""
