"""The methods that TCDR is compared with, one a file."""
