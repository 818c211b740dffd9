"""Chooses the stand-ins that a script needs, from what its runs show. Nothing here edits the project."""
