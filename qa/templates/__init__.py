"""The `templates` suite: images, registries, builds and the built-in templates."""
