"""The `console` suite: the web console in a browser, and signing in."""
