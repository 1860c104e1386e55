"""The commands of `dipserve`. Each imports what it needs only when it runs."""
