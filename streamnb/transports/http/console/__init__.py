"""The console: a page without a build step, and the routes that only it uses."""
