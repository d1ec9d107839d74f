"""What each release stored, which every later build must open."""
