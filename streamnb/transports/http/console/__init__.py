"""The console is a web page that needs no build step, with some routes that only it uses."""
