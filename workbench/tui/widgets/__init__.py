"""The panes, the prompt and the dialogs."""
