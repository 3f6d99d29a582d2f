"""The functions behind the names that `import skel` offers."""
