"""Guests and clients that misbehave, and must harm only themselves."""
