"""One file for each command. A file's name is the command's, and it defines `command`."""
