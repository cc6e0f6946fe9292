"""From a plan's steps to a program: its memory, its constants and its instructions."""
