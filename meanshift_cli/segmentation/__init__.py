"""Mean shift on images: the climb, regions, hierarchies and measures."""
