"""The methods that PCLL is compared with, one a file."""
