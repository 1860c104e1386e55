"""A backup is a folder: a SQLite database, the uploads, and a manifest by which to verify both.

It is the same for either stack, and keeps the schema version that the service had.
"""
