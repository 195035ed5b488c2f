"""Mean shift on points in any dimension."""
