"""The default method: small heads on a frozen encoder, which practise old lessons on drawn features."""
