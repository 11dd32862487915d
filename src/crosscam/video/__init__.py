"""FOOTAGE to DATA: find clips, read their tracks, choose good boxes, and cut them out."""
