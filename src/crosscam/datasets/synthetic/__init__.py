"""A drawn site, whose cameras differ in colour, light and resolution. It shows no real person."""
