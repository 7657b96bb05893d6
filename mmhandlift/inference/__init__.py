"""Arrays in and hands out. Nothing here reads a picture or writes a result."""
