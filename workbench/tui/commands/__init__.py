"""The commands that keys run. A command may wait for input; the app shows its exceptions on the status line."""
