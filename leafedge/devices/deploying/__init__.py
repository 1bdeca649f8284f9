"""Puts a bundle on devices as a new release, and takes them back to an earlier one."""
