"""Mean shift on images: modes, regions and the merge tree."""
