"""The benchmark's work as a user of each library would write it."""
