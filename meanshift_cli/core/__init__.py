"""Arrays in, arrays out. Nothing here prints or opens a file."""
