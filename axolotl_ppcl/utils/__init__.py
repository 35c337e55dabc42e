"""Errors, files, hashing and downloads. Nothing here knows about examples or models."""
