"""Write, read, verify, sign and unpack a `.hmap`."""
