"""The page on which a user sees a site."""
